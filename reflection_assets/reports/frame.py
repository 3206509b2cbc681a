"""The calls as one DataFrame: what all of the review reads.

It has one row per decision, pending ones included. What is not known is null.

    decision_id, date, ticker, source, rating, conviction, prompt_version
                    As stored. Names are sorted categories, and empty where none was given.
    direction       1 for a long call, -1 for a short one, 0 for Hold and REVIEW.
    call            A number that decisions with one ticker, date and side share, and that sorts by those.
                    A trade has one of its own.
    decided_at, regime, rsi, rsi_band, trend
                    The moment of the decision, and the market as it was known then.
    known_at, holding_days, raw_return, pnl, currency
                    The result. Null while the decision is pending.
    closed_on       The day before the first bare as-of date that knows the result.
    stuck_because, stuck_on
                    For a decision whose window closed without a result: the reason, and that day.
    won             1 or 0 for a *scored* call, which is a long or short one with a result.
    signed_alpha    A scored call's alpha in its direction. It can be null although `won` is not.
    is_evidence     True for one scored decision of each `call`: the first whose result was known.
"""

import math
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.calls.results import RESULT_COLUMNS, results_of
from reflection_assets.calls.stored import read_calls
from reflection_assets.domain.ratings import RATINGS, REVIEW
from reflection_assets.domain.setups import RSI_BANDS, rsi_bands
from reflection_assets.domain.terms import REGIMES, Reason, Regime
from reflection_assets.findings.rules import Kind
from reflection_assets.home import Home
from reflection_assets.lessons.stance import stances_of
from reflection_assets.reports.upkeep import (
    OUTCOME_TABLES,
    REVIEW_TABLES,
    inputs_signature,
    kept_until_changed,
)
from reflection_assets.storage.arrays import flags
from reflection_assets.storage.schemas.findings import FINDING_CALLS
from reflection_assets.storage.schemas.spec import COUNT, INSTANT, NUMBER, TEXT

HIGH_CONVICTION = 0.7
_SECOND = pd.Timedelta(seconds=1)
_NAMES = ["ticker", "source", "prompt_version"]
_DECISION = ["decision_id", "date", "rating", "direction", "conviction"]
_MARKET = ["decided_at", "regime", "rsi", "trend"]
_RESULT = ["known_at", "holding_days", "raw_return", "signed_alpha", "won", "pnl", "currency"]
_STANDING = ["is_first_known", "is_trade", "alpha_known_at", "reason", "due_at"]
_FOR_STANCES = pa.schema(
    {"decided_at": INSTANT, "direction": COUNT, "regime": TEXT, "rsi": NUMBER, "trend": COUNT}
)


@kept_until_changed(lambda home: inputs_signature(home, OUTCOME_TABLES))
def load_calls(home: Home) -> pd.DataFrame:
    """The frame that this module describes. Callers share it, so assign to a copy."""
    stored = read_calls(home, [*_DECISION, *_NAMES, *_MARKET, *_RESULT, *_STANDING])
    calls = stored.select(["decision_id", "direction", "conviction", "rsi", "trend"]).to_pandas()
    calls["date"] = stored["date"].cast(pa.timestamp("us")).to_pandas()
    for name in _NAMES:
        calls[name] = _categories(stored[name], missing="")
    calls["rating"] = _categories(stored["rating"], missing=REVIEW).set_categories([*RATINGS, REVIEW])
    trade = pc.if_else(stored["is_trade"].fill_null(False), stored["decision_id"], "")
    keys = calls[["ticker", "date", "direction"]].assign(trade=_categories(trade, missing=""))
    calls["call"] = keys.groupby(list(keys)).ngroup()

    calls["decided_at"] = decided_at(stored)
    calls["regime"] = _categories(stored["regime"], missing=Regime.UNKNOWN).set_categories(REGIMES)
    calls["rsi_band"] = pd.Categorical.from_codes(rsi_bands(calls["rsi"].to_numpy()), RSI_BANDS)

    calls["known_at"] = _whole_seconds(stored["known_at"])
    last_second = calls["known_at"].dt.tz_localize(None) - _SECOND
    calls["closed_on"] = last_second.dt.floor("D").mask(last_second < calls["date"], calls["date"])
    is_stuck = pc.not_equal(stored["reason"], Reason.WINDOW_OPEN.value).fill_null(False)
    calls["stuck_on"] = _day_ending(pc.if_else(is_stuck, stored["due_at"], None))
    calls["stuck_because"] = _categories(stored["reason"], missing="")
    calls["stuck_because"] = calls["stuck_because"].where(calls["stuck_on"].notna())
    for name in ("holding_days", "raw_return", "signed_alpha", "won", "pnl"):
        calls[name] = stored[name].cast(NUMBER).to_numpy()
    calls["currency"] = _categories(stored["currency"], missing="")
    # A report ends with a day, and must not show an alpha that came on the next.
    alpha_day = _day_ending(stored["alpha_known_at"])
    calls["signed_alpha"] = calls["signed_alpha"].mask(alpha_day > calls["closed_on"])
    is_scored = calls["won"].notna() & (calls["direction"] != 0)
    calls["won"] = calls["won"].where(is_scored)
    calls["signed_alpha"] = calls["signed_alpha"].where(is_scored)
    calls["is_evidence"] = is_scored & stored["is_first_known"].to_numpy()
    return calls


@kept_until_changed(lambda home: inputs_signature(home, REVIEW_TABLES))
def load_judged_calls(home: Home) -> pd.DataFrame:
    """Return the calls with what the memory said of them at the time.

    stance, had_lessons       What the lessons said, as in `stances_of`.
    warned_gain, warned_unit  As in `results_of`, for a closed call that a finding had warned of.
    """
    calls = load_calls(home)
    markets = pa.Table.from_pandas(calls[_FOR_STANCES.names]).cast(_FOR_STANCES)
    return calls.join([stances_of(home, markets).to_pandas(), _warned_results(home).reindex(calls.index)])


def _warned_results(home: Home) -> pd.DataFrame:
    """Return a row for each warned call, indexed by its place among all calls."""
    if not home.warehouse.table(FINDING_CALLS).row_count():
        return pd.DataFrame({"warned_gain": np.zeros(0), "warned_unit": pd.Categorical([])})
    stored = read_calls(home, ["finding_kind", *RESULT_COLUMNS])
    warned = np.flatnonzero(flags(pc.equal(stored["finding_kind"], Kind.AVOID.value)))
    results = results_of(stored.take(warned), home.settings.review_agent.win_measure).set_axis(warned)
    return pd.DataFrame({"warned_gain": results["gain"], "warned_unit": results["unit"].astype("category")})


def hide_results(calls: pd.DataFrame, *, unless: pd.Series) -> pd.DataFrame:
    """Makes calls pending again, to show them as they stood at an earlier moment."""
    results = {name: calls[name].where(unless) for name in [*_RESULT, "closed_on"]}
    return calls.assign(**results, is_evidence=calls["is_evidence"] & unless)


def pnl_by_group(calls: pd.DataFrame, keys: list[Any]) -> dict[tuple[Any, ...], dict[str, float]]:
    """Each group's P&L by currency. The sums are exact, so that the order of the rows does not matter."""
    profits: dict[tuple[Any, ...], dict[str, float]] = {}
    if calls["pnl"].notna().any():
        for (*group, currency), amount in calls.groupby([*keys, "currency"])["pnl"].agg(math.fsum).items():
            if currency:
                profits.setdefault(tuple(group), {})[currency] = amount
    return profits


def total_pnl(calls: pd.DataFrame) -> dict[str, float]:
    """By currency."""
    return pnl_by_group(calls, [np.zeros(len(calls), int)]).get((0,), {})


def decided_at(stored: pa.Table) -> pd.Series:
    """The start of its `date` stands in for the `decided_at` of a decision that is not measured yet."""
    return _whole_seconds(pc.coalesce(stored["decided_at"], stored["date"].cast(INSTANT)))


def _day_ending(instants: pa.ChunkedArray) -> pd.Series:
    """Midnight belongs to the day that it ends."""
    return (_whole_seconds(instants).dt.tz_localize(None) - _SECOND).dt.floor("D")


def _whole_seconds(instants: pa.ChunkedArray) -> pd.Series:
    return instants.to_pandas().dt.floor("s")


def _categories(names: pa.ChunkedArray, missing: str) -> pd.Categorical:
    """Sorted, so that ties break the same way whichever other picks are stored."""
    values = names.fill_null(missing).dictionary_encode().to_pandas().array
    return values.reorder_categories(values.categories.sort_values())
