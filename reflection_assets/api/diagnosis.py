"""The diagnosis, what-ifs and comparisons as of any moment. They are computed from the stored tables."""

import polars as pl
from polars import col

from reflection_assets.api.arguments import cutoff_seconds
from reflection_assets.calls import frame
from reflection_assets.calls.sources import source_key, spellings_of
from reflection_assets.calls.text_column import one_line
from reflection_assets.diagnosis import catalog, comparison
from reflection_assets.diagnosis.own_rule import OwnRule, WhatIfResult, try_rule
from reflection_assets.domain.clock import When
from reflection_assets.errors import InputError
from reflection_assets.home import Home

_MOST_LISTED = 20


def diagnose(home: Home, source: str | None, account: str | None, as_of: When | None) -> list[catalog.Row]:
    """Return the rows of `diagnoses` as of a moment, for the whole home or for the pickers that are named.

    If several pickers fit, the rows for all of them together come first.
    """
    moment = cutoff_seconds(home, as_of)
    calls = frame.as_of(_calls_of(home, source, account), moment)
    rows = catalog.diagnose(home, calls, moment)
    is_one_picker = (source is not None or account is not None) and calls["picker"].n_unique() == 1
    return [row for row in rows if row["source"] is not None] if is_one_picker else rows


def what_if(
    home: Home, rule: OwnRule, source: str | None, account: str | None, as_of: When | None
) -> WhatIfResult:
    """Try a rule on the whole home, or on the pickers that are named."""
    moment = cutoff_seconds(home, as_of)
    calls = frame.as_of(_calls_of(home, source, account), moment)
    return try_rule(home, calls, frame.as_of(frame.load_calls(home), moment), rule, moment)


def compare(home: Home, a: str, b: str, by: str | None, as_of: When | None) -> comparison.Comparison:
    """Compare two sources, or two versions of a prompt."""
    return comparison.compare(
        home, frame.as_of(frame.load_calls(home), cutoff_seconds(home, as_of)), a, b, by
    )


def _calls_of(home: Home, source: str | None, account: str | None) -> pl.DataFrame:
    """Return the calls of a source and an account.

    None stands for all, and a name without calls is refused.
    """
    calls = frame.load_calls(home)
    for column, name, aliases in (
        ("source", source, home.settings.imports.aliases),
        ("account", account, {}),
    ):
        if name is None:
            continue
        names = sorted(calls[column].unique())
        fitting = spellings_of(source_key(name, aliases), names, aliases)
        if not fitting:
            listed = ", ".join(one_line(one)[:40] for one in names[:_MOST_LISTED] if one)
            advice = (
                f"There are: {listed}{' and more' if names[_MOST_LISTED:] else ''}."
                if listed
                else "None is named."
            )
            raise InputError(f"The last run found no call of the {column} {one_line(name)[:40]!r}. {advice}")
        calls = calls.filter(col(column).is_in(fitting))
    return calls
