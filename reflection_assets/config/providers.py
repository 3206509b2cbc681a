"""The table of model providers. A new one is a module that meets `llm.provider.Provider`, and a row here."""

from dataclasses import dataclass

# The values of `llm.provider` that name no provider.
AUTO = "auto"  # the default provider if its key is set, and then only for picks with a thesis
RULES = "rules"  # no model at all, which is the default


@dataclass(frozen=True)
class Vendor:
    """What is known of a provider without importing its module."""

    label: str | None  # what messages call its model, if not by its name
    provider_class: str  # as `module:Class`
    key_variable: str  # in the environment
    needs_key: bool = True
    takes_base_url: bool = False  # a server of the user's choice, which may do without a key
    key_prefix: str | None = None  # tells a key that was pasted into config.yaml
    host: str | None = None  # of its own API: the only `llm.base_url` that its key is sent to
    address_variable: str | None = None  # in the environment; its SDK takes that in place of `llm.base_url`


PROVIDERS = {
    "anthropic": Vendor(
        label="Claude",
        provider_class="reflection_assets.llm.anthropic.client:Claude",
        key_variable="ANTHROPIC_API_KEY",
        key_prefix="sk-ant-",
        host="api.anthropic.com",
    ),
    "openai": Vendor(
        label=None,
        provider_class="reflection_assets.llm.openai.client:ChatCompletions",
        key_variable="OPENAI_API_KEY",
        takes_base_url=True,
        host="api.openai.com",
        address_variable="OPENAI_BASE_URL",
    ),
}
# What `auto` means, and what `picks` asks in a home that names no provider.
DEFAULT_PROVIDER = "anthropic"
DEFAULT_MODEL = "claude-haiku-4-5"

# Dollars per million tokens, in and out.
LISTED_PRICES = {
    "claude-haiku-4-5": (1.0, 5.0),
    "claude-haiku-5-5": (0.1, 0.5),
    "claude-sonnet-5-6": (2.0, 10.0),
    "claude-opus-5-6": (4.0, 20.0),
    "claude-fable-5-2": (8.0, 40.0),
}
