"""Joins the spellings of one source."""

from collections.abc import Mapping

import numpy as np

from reflection_assets.calls.text_column import TextColumn


def source_key(name: str) -> str:
    return "".join(name.casefold().split())


def source_names(names: TextColumn, aliases: Mapping[str, str]) -> dict[str, str]:
    """Each source goes by the name that `aliases` gives it, or else by its commonest spelling."""
    renamed = {source_key(alias): name for alias, name in aliases.items()}
    spellings = {source_key(name): name for name in aliases.values()}

    def key_of(name: str) -> str:
        key = source_key(name)
        for _ in renamed:  # an alias may lead to another
            key = source_key(renamed.get(key, key))
        return key

    keys = list(map(key_of, names.texts))
    calls = np.bincount(names.codes, minlength=len(keys))
    for place in sorted(range(len(keys)), key=lambda place: (-calls[place], names.texts[place])):
        spellings.setdefault(keys[place], " ".join(names.texts[place].split()))
    return {name: spellings[key] for name, key in zip(names.texts, keys, strict=True)}


def joined_sources(typed: TextColumn, names: Mapping[str, str]) -> TextColumn:
    places = {name: place for place, name in enumerate(dict.fromkeys(names.values()))}
    codes = np.array([places[names[text]] for text in typed.texts], np.int32)
    return TextColumn(codes[typed.codes], list(places))
