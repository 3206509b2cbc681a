"""Decides which key goes with a home's requests. A vendor's own key goes to that vendor alone."""

import os
from urllib.parse import urlsplit

from reflection_assets.config.providers import DEFAULT_PROVIDER, PROVIDERS, Vendor
from reflection_assets.config.settings import ModelSettings
from reflection_assets.errors import InputError


def vendor_of(settings: ModelSettings) -> Vendor:
    """Return the provider that the settings use, or would use if a model were available."""
    return PROVIDERS.get(settings.provider, PROVIDERS[DEFAULT_PROVIDER])


def address_of(settings: ModelSettings) -> str | None:
    """Return the server that the user chose, in the settings or the environment. None is the vendor's own."""
    vendor = vendor_of(settings)
    if not vendor.takes_base_url:
        return None
    return settings.base_url or read_variable(vendor.address_variable) or None


def key_variable(settings: ModelSettings) -> str | None:
    """Return the environment variable whose key is sent, or None for a server that gets no key."""
    vendor = vendor_of(settings)
    if vendor.takes_base_url and settings.api_key_env:
        return settings.api_key_env
    return vendor.key_variable if _goes_to(vendor, settings) else None


def key_to_send(settings: ModelSettings) -> str:
    """Return the key, or "" for none. Raises `InputError` for one that must not be sent."""
    variable = key_variable(settings)
    for vendor in PROVIDERS.values():
        if variable == vendor.key_variable and not _goes_to(vendor, settings):
            raise InputError(
                f"{variable} is sent only to https://{vendor.host}. "
                "Put this server's key in a variable of its own, and name that in llm.api_key_env."
            )
    key = read_variable(variable)
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds characters that no key has. Copy it again.")
    return key


def read_variable(name: str | None) -> str:
    """Return the value of an environment variable, or "" if there is none."""
    return os.environ.get(name, "").strip() if name else ""


def _goes_to(vendor: Vendor, settings: ModelSettings) -> bool:
    """Return whether requests go to this vendor's own API, over https. A region's subdomain counts."""
    address = address_of(settings)
    if address is None:
        return vendor == vendor_of(settings)
    try:
        parts = urlsplit(address)
    except ValueError:
        return False
    return parts.scheme == "https" and f".{parts.hostname}".endswith(f".{vendor.host}")
