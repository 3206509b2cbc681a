"""Foreseeable failures. The command line prints their message and exits with their code."""

from collections.abc import Iterator
from contextlib import contextmanager


class ReflectionError(Exception):
    """A failure that was foreseen, and whose message says what to do."""

    exit_code = 1


class InputError(ReflectionError, ValueError):
    """A file, an argument or a setting is wrong. The message names it and the cause."""

    exit_code = 2


class DataFeedError(ReflectionError):
    """Prices could not be had. No return is made up in their place."""


class UpstreamError(ReflectionError):
    """An input that is followed failed, or would lose too many rows. Its stored rows stay as they were."""


class ModelError(ReflectionError):
    """The language model's service failed or refused."""


class StorageError(ReflectionError):
    """A file of the home cannot be read or written. Nothing was overwritten."""


@contextmanager
def needing_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import within the block into advice to install one of the package's extras."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{purpose} needs the extra {extra}: {error}. "
            f"In the project's folder, run pip install '.[{extra}]'."
        ) from None
