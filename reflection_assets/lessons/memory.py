"""The lesson memory for a long-lived reader: kept in memory, and current with the files."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from reflection_assets.decisions.closes import RecordedClose, closes_journal
from reflection_assets.decisions.log.logbook import Logbook
from reflection_assets.domain.clock import NEVER
from reflection_assets.domain.setups import setup_code
from reflection_assets.domain.terms import REGIMES
from reflection_assets.home import Home
from reflection_assets.lessons.catalog import SIMILARITY, market_codes
from reflection_assets.lessons.history import History, Lesson, read_events
from reflection_assets.lessons.learning import Rules, Standing
from reflection_assets.lessons.provisional import Correction, corrected, correction_for
from reflection_assets.lessons.ranking import Ranking, best_evidenced, worth_showing
from reflection_assets.outcomes.contexts.step import Charts, MarketContext
from reflection_assets.storage.disk import signature
from reflection_assets.storage.schemas.lessons import LESSON_EVENTS
from reflection_assets.storage.schemas.market import PRICE_HISTORIES
from reflection_assets.storage.tables import bucket_of, part_name
from reflection_assets.storage.watch import TableWatch


@dataclass(frozen=True)
class Advice:
    market: MarketContext
    lessons: Iterator[Lesson]  # best first


class Memory:
    def __init__(self, home: Home, logbook: Logbook) -> None:
        self._home, self._logbook, settings = home, logbook, home.settings.review_agent
        self._ranking, self._rules = Ranking(settings), Rules(settings)
        self._events = TableWatch(home.warehouse.table(LESSON_EVENTS))
        self._prices = TableWatch(home.warehouse.table(PRICE_HISTORIES))
        self._journal = closes_journal(home)
        self._watched = (
            str(self._journal.path),
            str(home.warehouse.state_folder / f"{LESSON_EVENTS.name}.json"),
        )
        self._guard = threading.RLock()
        self._charts: dict[int, tuple[str | None, Charts]] = {}
        self._loaded: tuple[object, History] | None = None
        self._seen = ["", ""]
        self._offset = 0
        self._closes: dict[str, RecordedClose] = {}
        self._corrections: dict[str, Correction] = {}
        self._last: tuple[int, Standing] | None = None

    def advice(self, ticker: str, cutoff: int) -> Advice:
        history, standing = self.standing(cutoff)
        market = self._charts_of(ticker).context(ticker, cutoff)
        if market.bar_date is None:
            return Advice(
                market, (history.lesson(code, standing, cutoff) for code in best_evidenced(standing).tolist())
            )
        setup = np.array(setup_code(market.rsi, market.trend))
        here = int(market_codes(setup, np.array(REGIMES.index(market.regime))))
        codes, scores = self._ranking.ranked(standing, here)
        ranked = zip(codes.tolist(), SIMILARITY[here, codes].tolist(), scores.tolist(), strict=True)
        return Advice(market, (history.lesson(code, standing, cutoff, *rank) for code, *rank in ranked))

    def lessons(self, cutoff: int, *, everything: bool) -> list[Lesson]:
        """Those that can reach a prompt, or all that were learned."""
        history, standing = self.standing(cutoff)
        return history.lessons(standing, cutoff, standing.learned if everything else worth_showing(standing))

    def standing(self, cutoff: int) -> tuple[History, Standing]:
        with self._guard:
            history = self._refresh()
            changes = [
                int(known)
                for fix in self._corrections.values()
                for known in (*fix.real.known_at, *fix.replaced.known_at)
            ]
            seen = int(np.searchsorted(history.closes, cutoff, "right")) + sum(
                known <= cutoff for known in changes
            )
            if self._last is None or self._last[0] != seen:
                standing = history.at(cutoff)
                for correction in self._corrections.values():
                    standing = corrected(standing, correction, history, self._rules, cutoff)
                self._last = (seen, standing)
            return history, self._last[1]

    def _refresh(self) -> History:
        parts = self._events.signatures()
        if self._loaded is None or self._loaded[0] is not parts:
            self._loaded = (
                parts,
                History(read_events(self._events.table), self._home.settings.review_agent.win_measure),
            )
            self._last, self._seen, self._corrections = None, ["", ""], {}
        if (seen := [signature(path) for path in self._watched]) != self._seen:
            records, self._offset = self._journal.read_from(self._offset)
            self._closes |= {record["decision_id"]: RecordedClose(**record) for record in records}
            replayed = set(self._home.warehouse.load_state(LESSON_EVENTS.name).get("closes", ()))
            self._corrections = {
                close.id: correction
                for close in self._closes.values()
                if close.id not in replayed and (correction := self._correction(close))
            }
            self._last, self._seen = None, seen
        return self._loaded[1]

    def _correction(self, close: RecordedClose) -> Correction | None:
        if close.id in self._corrections:
            return self._corrections[close.id]
        decision = self._logbook.find_closed(close)
        if close.exit_price is None or not decision.num_rows:
            return None
        return correction_for(self._home, close, decision, self._charts_of)

    def _charts_of(self, ticker: str) -> Charts:
        bucket = bucket_of(ticker)
        current = self._prices.signatures().get(part_name(bucket))
        if bucket not in self._charts or self._charts[bucket][0] != current:
            self._charts[bucket] = (current, Charts(self._home, bucket, NEVER))
        return self._charts[bucket][1]
