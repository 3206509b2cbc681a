"""The market as it was known at each decision, and brings `market_contexts` up to date."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.domain.calendars import calendar_of
from reflection_assets.domain.clock import DAY, NEVER, from_day_number, seconds
from reflection_assets.domain.setups import BASES
from reflection_assets.domain.terms import REGIMES
from reflection_assets.home import Home
from reflection_assets.outcomes.contexts.indicators import LOOKBACK, NAMES, features_at, regime_codes
from reflection_assets.outcomes.contexts.thesis_basis import basis_codes
from reflection_assets.prices.bars import Bars, ticker_slices
from reflection_assets.storage.arrays import dates, instants, integers, labels
from reflection_assets.storage.freshness import fingerprint
from reflection_assets.storage.incremental import Freshness, state_name
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import MARKET_CONTEXTS, PRICE_HISTORIES
from reflection_assets.storage.tables import BUCKETS, Summary, part_name
from reflection_assets.storage.threads import in_threads

_RECENT_DAYS = 14  # spans the longest exchange holidays
_DECISION_COLUMNS = ["decision_id", "ticker", "date", "time", "regime", "text"]


@dataclass(frozen=True)
class MarketContext:
    """One ticker at one moment. The figures are None without enough recent prices."""

    regime: str
    bar_date: date | None
    close: float | None
    rsi: float | None
    macd_sign: float | None
    trend: float | None
    bollinger: float | None
    relative_volatility: float | None
    relative_volume: float | None


class Charts:
    """Reads features off one bucket's bars."""

    def __init__(self, home: Home, bucket: int, now: int) -> None:
        self.bars = Bars(home.warehouse.table(PRICE_HISTORIES), bucket, now, ["volume"])
        self._suspects = np.append(-1, self.bars.suspects(home.settings.prices.vouched))
        self._volumes = self.bars.column("volume")

    def last_bars(self, ticker: str, cutoffs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The last bar known at each cutoff (-1 if none is recent), and whether its look-back is sound."""
        span = self.bars.known(ticker)
        if span.start == span.stop:
            return np.full(len(cutoffs), -1), np.zeros(len(cutoffs), bool)
        day = cutoffs // DAY
        if (cutoffs % DAY).any():
            day = day + (calendar_of(ticker).closes[day] <= cutoffs)
        last = span.start + np.searchsorted(self.bars.days[span], day) - 1
        recent = (last >= span.start) & (day - self.bars.days[last] <= _RECENT_DAYS)
        sound_from = np.maximum(
            span.start, self._suspects[np.searchsorted(self._suspects, last, "right") - 1]
        )
        return np.where(recent, last, -1), recent & (last - sound_from + 1 >= LOOKBACK)

    def features(self, last: np.ndarray, sound: np.ndarray) -> dict[str, np.ndarray]:
        distinct, positions = np.unique(last[sound], return_inverse=True)
        features = {name: np.full(len(last), np.nan) for name in NAMES}
        for name, values in features_at(self.bars.prices, self._volumes, distinct).items():
            features[name][sound] = values[positions]
        return features

    def context(self, ticker: str, cutoff: int) -> MarketContext:
        last, sound = self.last_bars(ticker, np.array([cutoff]))
        features = self.features(last, sound)
        figures = {
            name: None if np.isnan(features[name][0]) else float(features[name][0]) for name in NAMES[:-1]
        }
        bar = int(last[0])
        return MarketContext(
            REGIMES[regime_codes(features)[0]],
            from_day_number(self.bars.days[bar]) if bar >= 0 else None,
            float(self.bars.prices[bar]) if bar >= 0 else None,
            **figures,
        )


def decision_cutoffs(decisions: pa.Table) -> np.ndarray:
    times = integers(decisions["time"])
    return np.where(times >= 0, times, integers(decisions["date"]) * DAY)


def update_contexts(home: Home, *, buckets: Sequence[int] = BUCKETS) -> Summary:
    written = in_threads(partial(_update_bucket, home), buckets)
    table = home.warehouse.table(MARKET_CONTEXTS)
    table.create()
    return {"rows": table.row_count(), "parts_written": sum(written)}


def _update_bucket(home: Home, bucket: int) -> int:
    warehouse = home.warehouse
    decisions, table = warehouse.table(DECISION_ENTRIES), warehouse.table(MARKET_CONTEXTS)
    parts = sorted({*decisions.parts(bucket), *table.parts(bucket)})
    if not parts:
        return 0
    written = 0
    with warehouse.lock(state_name(MARKET_CONTEXTS, bucket)):
        now, freshness, charts = seconds(home.now()), Freshness(warehouse, MARKET_CONTEXTS, bucket), None
        prices = warehouse.table(PRICE_HISTORIES).signature(part_name(bucket))
        for part in parts:
            inputs = fingerprint(decisions.signature(part), prices, home.settings.prices.vouched)
            if not freshness.is_fresh(part, inputs, now):
                charts = charts or Charts(home, bucket, now)
                rows = decisions.read_part(part, _DECISION_COLUMNS)
                cutoffs = decision_cutoffs(rows)
                written += table.write_part(part, contexts_of(rows, charts, now))
                until = (
                    now + 1
                    if charts.bars.holds_later_bars
                    else int(cutoffs[cutoffs > now].min(initial=NEVER))
                )
                freshness.record(part, inputs, since=now, until=until)
        freshness.save()
    return written


def contexts_of(decisions: pa.Table, charts: Charts, now: int) -> pa.Table:
    cutoffs = decision_cutoffs(decisions)
    last, sound = np.full(len(cutoffs), -1), np.zeros(len(cutoffs), bool)
    for ticker, span in ticker_slices(decisions["ticker"]).items():
        last[span], sound[span] = charts.last_bars(ticker, cutoffs[span])
    made = cutoffs <= now
    features = charts.features(last, sound & made)
    days = charts.bars.days[last] if len(charts.bars.days) else last
    return MARKET_CONTEXTS.build(
        {
            "decision_id": decisions["decision_id"],
            "decided_at": instants(cutoffs),
            "bar_date": dates(days, (last >= 0) & made),
            "regime": pc.coalesce(decisions["regime"], labels(regime_codes(features), REGIMES)),
            **{name: pa.array(features[name], from_pandas=True) for name in NAMES[:-1]},
            "thesis_basis": labels(basis_codes(decisions["text"]), BASES),
        }
    )
