"""The ways in which a leaderboard splits the calls.

A *dimension* is a named Series with a value for each scored call. The value is null for a blank, and a list
where a call has several tags.
"""

from collections.abc import Collection, Iterator
from functools import partial
from itertools import islice

import numpy as np
import polars as pl

from reflection_assets.calls.behaviour import Behaviour
from reflection_assets.calls.entry_facts import EntryFacts, Measure
from reflection_assets.calls.features import Feature, Origin, column_name, features_of
from reflection_assets.calls.frame import IS_SCORED, frame_version, load_calls
from reflection_assets.calls.reference import Reference
from reflection_assets.calls.stored import with_stored
from reflection_assets.findings.search.candidates import FEW_VALUES, numbers_of
from reflection_assets.findings.search.hindsight import is_named_for_bookkeeping, is_named_for_hindsight
from reflection_assets.home import Home
from reflection_assets.outcomes.contexts.live import LiveMarkets
from reflection_assets.reports.groups.lookup import ALL, SOURCE
from reflection_assets.storage.watch import kept_until_changed
from reflection_assets.tabular.headers import exact_key
from reflection_assets.tabular.sheet import MISSING

_RATING_CHANGE = "rating_change"
_STATED = ("account", "prompt_version", "rating")
_MOST_VALUES = 300  # the commonest of a column. Every source has its row.
_BANDS = 5
_WEEKDAY_NAMES = ("weekday", "dayofweek", "dow")
_DATE = r"^\d{1,4}[-/.]\d\d?[-/.]\d{2,4}(?:$|[ T])"


def dimensions_of(home: Home, set_aside: Collection[str] = ()) -> Iterator[pl.Series]:
    """Yield each dimension of a home's scored calls.

    `set_aside` are the columns that findings leave alone, since to rank by hindsight would flatter anyone.
    """
    calls = load_calls(home)
    scored = with_stored(home, calls, ["extra"]).filter(IS_SCORED)
    yield pl.repeat(ALL, len(scored), dtype=pl.Categorical, eager=True).alias(ALL)
    yield scored[SOURCE]
    yield _rating_changes(home)

    taken = {ALL, SOURCE, _RATING_CHANGE}

    def behaviour(measure: Measure) -> pl.Series:
        return measure(Behaviour(calls), scored)

    facts = EntryFacts(scored, behaviour, Reference(home), LiveMarkets(home))
    for feature in filter(_is_column, features_of(facts)):
        if feature.name in set_aside or is_named_for_hindsight(feature, home.settings.findings):
            continue
        name = f"{feature.origin}.{feature.name}" if feature.name in taken else feature.name
        numbers = numbers_of(feature, facts, np.arange(len(scored)))
        if numbers is not None and exact_key(column_name(feature.name)) in _WEEKDAY_NAMES:
            values = (
                scored["date"].dt.strftime("%A").cast(pl.Categorical)
            )  # programs number the days differently
        else:
            values = _of_texts(feature, facts) if numbers is None else _of_numbers(numbers)
        distinct = values.explode().drop_nulls().unique().cast(pl.String)
        are_dates = distinct.str.contains(_DATE).all()
        is_bookkeeping = is_named_for_bookkeeping(feature) and (
            numbers is not None or len(distinct) > FEW_VALUES
        )
        if len(distinct) > 1 and not are_dates and not is_bookkeeping:
            taken.add(name)
            yield values.alias(name)


def dimensions_named(home: Home, names: Collection[str]) -> Iterator[pl.Series]:
    """Yield only these dimensions. It stops at the last of them, as a home may have hundreds of columns."""
    return islice((one for one in dimensions_of(home) if one.name in names), len(names))


@partial(kept_until_changed, frame_version)  # the leaderboards and the site share it
def _rating_changes(home: Home) -> pl.Series:
    """Return how each scored call changed its source's last rating of the ticker."""
    calls = load_calls(home)
    changes = Behaviour(calls).rating_change(calls).fill_null("first call").cast(pl.Categorical)
    return changes.filter(calls["won"].is_not_null()).alias(_RATING_CHANGE)


def _is_column(feature: Feature) -> bool:
    """Return whether a feature is a column that the user filled in, and not one that is worked out."""
    is_reference = feature.origin == Origin.REFERENCE and not feature.special
    return feature.origin == Origin.OWN or is_reference or feature.name in _STATED


def _of_texts(feature: Feature, facts: EntryFacts) -> pl.Series:
    """Return each call's tags, of the commonest ones. A column of ids or remarks gives none."""
    cells = feature.cells(facts)
    if feature.origin == Origin.REFERENCE:  # "Hotels, Resorts & Cruise Lines" is no list of tags
        lists = [[] if text.strip() in MISSING else [text] for text in cells.texts]
    else:
        lists = cells.tag_lists
    calls = np.bincount(cells.codes, minlength=len(lists))
    by_text = pl.DataFrame({"tags": pl.Series(lists, dtype=pl.List(pl.String)), "calls": calls})
    by_tag = by_text.explode("tags").drop_nulls().group_by("tags").sum()
    sizes = by_tag.sort("calls", "tags", descending=[True, False])
    is_remark = len(sizes) > FEW_VALUES and (sizes["calls"] == 1).sum() > sizes["calls"].sum() / 2
    kept = sizes["tags"].head(0 if is_remark else _MOST_VALUES)
    tags = by_text["tags"].list.filter(pl.element().is_in(kept.implode())).cast(pl.List(pl.Enum(kept)))
    has_lists = (tags.list.len() > 1).any()
    return (tags if has_lists else tags.list.first()).gather(cells.codes)


def _of_numbers(values: np.ndarray) -> pl.Series:
    """Return each of a few numbers as a value of its own. Many are cut into bands of about equal size."""
    numbers = pl.Series(values, nan_to_null=True)
    ascending = numbers.drop_nulls().sort()
    distinct = ascending.unique(maintain_order=True)
    if len(distinct) <= FEW_VALUES:
        lows, labels = distinct, [f"{number:.12g}" for number in distinct]
    else:
        starts = [band * len(ascending) // _BANDS for band in range(_BANDS)]
        lows = ascending.gather(starts).unique(maintain_order=True)
        highs = [*distinct.gather(distinct.search_sorted(lows[1:]) - 1), distinct[-1]]
        labels = [f"{low:.12g} to {high:.12g}" for low, high in zip(lows, highs, strict=True)]
    bands = (lows.search_sorted(numbers, "right").cast(pl.Int64) - 1).set(numbers.is_null(), None)
    return pl.Series(labels, dtype=pl.Categorical).gather(bands)
