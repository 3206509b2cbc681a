"""What a model provider must offer, and the one place where a home's provider is chosen."""

from reflection_assets.config.providers import AUTO, DEFAULT_PROVIDER, PROVIDERS, RULES, Vendor
from reflection_assets.home import Home


def provider_name(home: Home) -> str:
    """The provider that the home uses, or would use if a model were available."""
    chosen = home.settings.llm.provider
    return DEFAULT_PROVIDER if chosen in (AUTO, RULES) else chosen


def vendor_of(home: Home) -> Vendor:
    """The home's row in the table of providers."""
    return PROVIDERS[provider_name(home)]


def model_label(home: Home) -> str:
    """What messages call the home's model."""
    return vendor_of(home).label


def key_variable(home: Home) -> str:
    """The environment variable that holds the key of the home's provider."""
    return vendor_of(home).key_variable


def lacks_key(home: Home) -> bool:
    """The provider needs a key, and none is set."""
    vendor = vendor_of(home)
    return vendor.needs_key and not vendor.key()


def model_available(home: Home) -> bool:
    """Whether the settings and the environment allow a call. Nothing is sent to find out."""
    return home.settings.llm.provider != RULES and not lacks_key(home)


def why_no_model(home: Home) -> str:
    """The cause, as a clause for a message, when `model_available` is false."""
    if home.settings.llm.provider == RULES:
        return f"llm.provider is {RULES}"
    return f"{key_variable(home)} is not set"
