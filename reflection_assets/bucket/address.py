"""Tells the URL of a bucket from the path of a folder."""

import os
import re

from reflection_assets.errors import InputError

_SCHEMES = ("s3", "gs", "az")
# One slash is enough, since `Path` drops the second. A single letter is a Windows drive.
_URL = re.compile(r"\s*(?P<scheme>[A-Za-z][A-Za-z0-9+]+):[/\\]+(?P<rest>.*?)/*\s*", re.DOTALL)


def is_url(place: str | os.PathLike[str]) -> bool:
    """Return whether a place is written as a URL of any kind."""
    return bool(_URL.fullmatch(os.fspath(place)))


def bucket_url(place: str | os.PathLike[str]) -> str | None:
    """Return a bucket's URL in its one spelling, or None for a folder. Any other URL raises InputError."""
    url = _URL.fullmatch(os.fspath(place))
    if not url:
        return None
    scheme, rest = url["scheme"].lower(), url["rest"].replace("\\", "/")
    if scheme not in _SCHEMES:
        raise InputError(
            f"A home is a folder, or a URL that starts with s3://, gs:// or az://, not {scheme}://."
        )
    if not re.fullmatch(r"[\w.-]+(?:/[^/?#%@]+)*", rest) or {".", ".."} & {*rest.split("/")}:
        raise InputError(  # without the URL, which may hold a key
            f"Write a home in a bucket as {scheme}://bucket/path. Credentials belong in the environment."
        )
    return f"{scheme}://{rest}"
