"""Joins the spellings of one source, such as `KeyBanc`, `Keybanc` and an alias of either."""

from collections.abc import Iterable, Mapping


def source_key(name: str, aliases: Mapping[str, str]) -> str:
    """Return what all spellings of a source share: its name after `aliases`, without case or spaces."""
    renamed = {_folded(alias): _folded(target) for alias, target in aliases.items()}
    key = _folded(name)
    for _ in renamed:  # an alias may lead to another
        key = renamed.get(key, key)
    return key


def spellings_of(key: str, names: Iterable[str], aliases: Mapping[str, str]) -> list[str]:
    """Return those of the names that have this `source_key`."""
    return [name for name in names if source_key(name, aliases) == key]


def source_names(typed: Iterable[str], aliases: Mapping[str, str]) -> dict[str, str]:
    """Return the name of the source behind each spelling.

    A source goes by the name that `aliases` gives it, or else by the first of its spellings in `typed`.
    """
    by_key = {_folded(name): name for name in aliases.values()}
    return {name: by_key.setdefault(source_key(name, aliases), " ".join(name.split())) for name in typed}


def _folded(name: str) -> str:
    """Return a name without case or spaces."""
    return "".join(name.casefold().split())
