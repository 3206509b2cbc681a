"""Keeps credentials out of messages."""

import re
from collections.abc import Iterable

# An API key, the credentials in a URL, the value of a password, or any long token.
_SECRET = re.compile(
    r"\bsk-[\w-]+|(?<=://)[^\s/]+(?=@)|(?i:(?<=password=)|(?<=pwd=)|(?<=token=)|(?<=secret=))[^\s;&]+"
    r"|(?=[A-Za-z]*\d)[A-Za-z0-9]{20,}"
)


def without_secrets(text: str, known: Iterable[str] = ()) -> str:
    """Return the text without the `known` secrets, and without anything that looks like one."""
    for secret in sorted(filter(None, known), key=len, reverse=True):
        text = text.replace(secret, "…")
    return _SECRET.sub("…", text)
