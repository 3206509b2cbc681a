"""The leaderboards' pages, and a page for each source."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.calls.text_column import TextColumn
from reflection_assets.home import Home
from reflection_assets.reports.groups.dimensions import Dimension, dimensions_named
from reflection_assets.reports.groups.figures import board_of
from reflection_assets.reports.groups.luck import Verdict
from reflection_assets.reports.groups.record import Record
from reflection_assets.reports.groups.step import ALL, FEWEST_CALLS, SOURCE
from reflection_assets.reports.site import charts
from reflection_assets.reports.site.files import File, file_name, page
from reflection_assets.reports.site.terms import clock_note, terms_of
from reflection_assets.reports.site.verdicts import board_verdict, edge_verdict, record_verdict
from reflection_assets.reports.statements import fee_words
from reflection_assets.storage.arrays import integers
from reflection_assets.storage.schemas.leaderboards import LEADERBOARDS

Row = dict[str, Any]
_MOST_DIMENSIONS = 24
_MOST_ROWS = 200  # on a page, and sources with a page of their own
_MOST_CHARTED = 20
_MOST_SPLITS = 4  # on a source's page
_FEW_VALUES = 15


@dataclass(frozen=True)
class Board:
    """One dimension at one horizon, best first."""

    dimension: str
    rows: list[Row]  # those with a verdict, and those with the most calls
    total: int

    @property
    def path(self) -> str:
        first = self.rows[0]
        if self.dimension == SOURCE and first["own_window"]:
            return "leaderboard.html"
        return f"by/{file_name(self.dimension)}-{first['horizon']}.html"

    @property
    def chart(self) -> charts.Chart:
        largest = sorted(self.rows, key=lambda row: -row["calls"])[:_MOST_CHARTED]
        charted = {row["value"] for row in largest}
        return charts.by_value(row for row in self.rows if row["value"] in charted)


class Boards:
    def __init__(self, home: Home, record: Record) -> None:
        self._record = record
        self.small_print = {
            "fee_words": fee_words(record.calls["fees_known"]),
            "clock": clock_note(home),
            "terms": terms_of(record) if len(record) else "",
        }
        self._table = home.warehouse.table(LEADERBOARDS).read()
        self.overall: list[Row] = self._rows_of(ALL).to_pylist()
        sizes = self._table.filter(pc.field("own_window"))["dimension"].to_pandas().value_counts(sort=False)
        self._sizes: dict[str, int] = sizes.drop(ALL, errors="ignore").to_dict()
        # A column with few values, such as a sector, says more than one with a value for each ticker.
        others = [name for name, size in self._sizes.items() if name != SOURCE and size > 1]
        others.sort(key=lambda name: self._sizes[name] > _FEW_VALUES)
        self._left_out = len(others[_MOST_DIMENSIONS:])
        names = [SOURCE, *others[:_MOST_DIMENSIONS]] if self._sizes else []
        self._boards = {name: self._by_horizon(name) for name in names}
        self.sources = self._boards[SOURCE][0] if self._boards else None
        ranked = self.sources.rows if self.sources else []
        self.links = {row["value"]: f"sources/{file_name(row['value'])}.html" for row in ranked}

    def files(self) -> Iterator[File]:
        if not self._boards:
            yield page("leaderboard.html", "no_leaderboard")
            return
        dimensions = [boards[0] for boards in self._boards.values()]
        for name, boards in self._boards.items():
            for board in boards:
                yield page(
                    board.path,
                    "leaderboard",
                    **self.small_print,
                    board=board,
                    verdict=board_verdict(board.dimension, board.rows, board.total),
                    horizons=sorted(boards, key=lambda one: one.rows[0]["horizon"]),
                    dimensions=dimensions,
                    left_out=self._left_out,
                    links=self.links if name == SOURCE else {},
                )
        yield from self._source_pages()

    def _rows_of(self, dimension: str) -> pa.Table:
        return self._table.filter(pc.field("dimension") == dimension)

    def _by_horizon(self, dimension: str) -> list[Board]:
        """The own window is first."""
        rows = self._rows_of(dimension)
        boards = []
        for horizon in pc.unique(rows["horizon"]):
            own = rows.filter(pc.field("horizon") == horizon)
            is_luck = pc.equal(own["verdict"], Verdict.LUCK.value).to_numpy()
            shown = np.sort(np.lexsort((-integers(own["calls"]), is_luck))[:_MOST_ROWS])
            boards.append(Board(dimension, own.take(shown).to_pylist(), len(own)))
        return sorted(boards, key=lambda board: not board.rows[0]["own_window"])

    def _source_pages(self) -> Iterator[File]:
        record = self._record
        horizons: dict[str, list[Row]] = {name: [] for name in self.links}
        for row in self._rows_of(SOURCE).filter(pc.field("value").isin(list(self.links))).to_pylist():
            horizons[row["value"]].append(row)
        splits = self._splits()
        calls_of = pd.Series(record.source.codes).groupby(record.source.codes).indices
        by_name = {record.source.texts[code]: calls for code, calls in calls_of.items()}
        for name, path in self.links.items():
            calls = by_name.get(name, np.zeros(0, int))
            currency = TextColumn(record.currency.codes[calls], record.currency.texts)
            own = next(row for row in horizons[name] if row["own_window"])
            results = record.own_window.by(own["measure"])
            yield page(
                path,
                "source",
                clock=self.small_print["clock"],
                fee_words=fee_words(record.calls["fees_known"].take(calls)),
                name=charts.name_of(own),
                row=own,
                sources=self._sizes[SOURCE],
                verdict=record_verdict(horizons[name], compared=self._sizes[SOURCE]),
                horizons=horizons[name],
                edge=edge_verdict(horizons[name]),
                totals=charts.running_totals(
                    record.known_at[calls], results[calls], record.pnl[calls], currency
                ),
                splits=splits.get(name, {}),
            )

    def _splits(self) -> dict[str, dict[str, list[Row]]]:
        """Each source's calls by the values of a few columns. The correction counts every such pair."""
        record = self._record
        names = [name for name in self._boards if name != SOURCE and self._sizes[name] <= _FEW_VALUES]
        is_large = np.bincount(record.source.codes, minlength=len(record.source.texts)) >= FEWEST_CALLS
        has_page = is_large & np.array([name in self.links for name in record.source.texts])
        splits: dict[str, dict[str, list[Row]]] = {}
        for dimension in dimensions_named(record, names[:_MOST_SPLITS]):
            sources = record.source.codes[dimension.calls]
            kept = has_page[sources]
            width = len(dimension.values)
            codes, pairs = pd.factorize(
                sources[kept].astype(np.int64) * width + dimension.codes[kept], sort=True
            )
            if not len(pairs):
                continue
            both = Dimension(dimension.name, list(map(str, pairs)), dimension.calls[kept], codes)
            for row in board_of(record, both, [record.own_window]).to_pylist():
                source, value = divmod(int(row["value"]), width)
                rows = splits.setdefault(record.source.texts[source], {}).setdefault(dimension.name, [])
                rows.append(row | {"value": dimension.values[value]})
        return splits
