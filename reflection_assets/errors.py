"""Foreseeable failures. The command line prints their message and exits with their code."""


class ReflectionError(Exception):
    exit_code = 1


class InputError(ReflectionError, ValueError):
    """A file, an argument or a setting is wrong. The message names it and the cause."""

    exit_code = 2


class DataFeedError(ReflectionError):
    """Prices could not be had. No return is made up in their place."""


class ModelError(ReflectionError):
    """The language model's service failed or refused."""


class StorageError(ReflectionError):
    """A file of the home cannot be read or written. Nothing was overwritten."""
