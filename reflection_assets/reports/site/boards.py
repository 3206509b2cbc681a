"""The leaderboards' pages, and a page for each source."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl
from polars import col

from reflection_assets.calls.frame import fee_words
from reflection_assets.domain.clock import seconds
from reflection_assets.domain.terms import ALPHA, RETURN
from reflection_assets.home import Home
from reflection_assets.reports.groups.dimensions import dimensions_named
from reflection_assets.reports.groups.leaderboards import board_of, results_at
from reflection_assets.reports.groups.lookup import ALL, SOURCE, SkillVerdict
from reflection_assets.reports.groups.summary import with_groups
from reflection_assets.reports.site import charts
from reflection_assets.reports.site.files import File, file_name, page
from reflection_assets.reports.site.money import MOST_PICKER_PAGES, Diagnoses
from reflection_assets.reports.site.terms import clock_note, terms_of
from reflection_assets.reports.site.verdicts import board_verdict, edge_verdict, record_verdict
from reflection_assets.stats.significance import FEWEST_CALLS
from reflection_assets.storage.schemas.leaderboards import LEADERBOARDS

Row = dict[str, Any]
_MOST_DIMENSIONS = 24
_MOST_ROWS = MOST_PICKER_PAGES  # on a page, and sources with a page of their own
_MOST_CHARTED = 20
_MOST_SPLITS = 4  # on a source's page
_FEW_VALUES = 15


@dataclass(frozen=True)
class Board:
    """One leaderboard, best first.

    Its *dimension* is the column that the calls are grouped by, and its *horizon* the number of sessions
    after which they are measured. `total` counts its groups, of which `rows` may be only some.
    """

    dimension: str
    rows: list[Row]  # those with a verdict, and those with the most calls
    total: int

    @property
    def path(self) -> str:
        """Where the board's page lies within the site."""
        first = self.rows[0]
        if self.dimension == SOURCE and first["own_window"]:
            return "leaderboard.html"
        return f"by/{file_name(self.dimension)}-{first['horizon']}.html"

    @property
    def chart(self) -> charts.Chart:
        """A chart of the groups with the most calls, in the board's order."""
        largest = sorted(self.rows, key=lambda row: -row["calls"])[:_MOST_CHARTED]
        charted = {row["value"] for row in largest}
        return charts.by_value(row for row in self.rows if row["value"] in charted)


class Boards:
    """Prepares the stored leaderboards for the site's pages.

    `results` are the scored calls, each measured to its own exit. `overall` has a row on all of them for each
    horizon, `sources` is the board of sources, and `links` gives the path of each source's page.
    `small_print` holds the notes on fees, the clock and the holding time that every page shows.
    """

    def __init__(self, home: Home, calls: pl.DataFrame, diagnoses: Diagnoses) -> None:
        self._home = home
        self._calls = calls
        self._diagnoses = diagnoses
        self.results = results_at(calls, home.settings)
        self.small_print = {
            "fee_words": fee_words(self.results["fees_known"]),
            "clock": clock_note(home),
            "terms": terms_of(calls, home),
        }
        self._table = pl.DataFrame(home.warehouse.table(LEADERBOARDS).read())
        self.overall = self._table.filter(dimension=ALL).to_dicts()
        self._sizes = Counter(self._table.filter("own_window", col("dimension") != ALL)["dimension"])
        # A column with few values, such as a sector, says more than one with a value for each ticker.
        others = [name for name, size in self._sizes.items() if name != SOURCE and size > 1]
        others.sort(key=lambda name: self._sizes[name] > _FEW_VALUES)
        self._left_out = len(others[_MOST_DIMENSIONS:])
        names = [SOURCE, *others[:_MOST_DIMENSIONS]] if self._sizes else []
        self._boards = {name: self._by_horizon(name) for name in names}
        self.sources = self._boards[SOURCE][0] if self._boards else None
        linked = [row["value"] for row in self.sources.rows] if self.sources else []
        linked += [picker.where["source"] for picker in diagnoses.pickers]
        self._scored = set(self._table.filter("own_window", dimension=SOURCE)["value"])
        self.links = {name: f"sources/{file_name(name)}.html" for name in linked if name in self._scored}

    def files(self) -> Iterator[File]:
        """Yield a page for each dimension and horizon, and one for each source."""
        if not self._boards:
            yield page("leaderboard.html", "no_leaderboard")
            return
        totals = self._source_totals()
        unranked = [one for name, one in totals.items() if name not in self._scored][:_MOST_ROWS]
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
                    unranked=unranked if name == SOURCE else [],
                    fewest_calls=FEWEST_CALLS,
                )
        yield from self._source_pages(totals)

    def rows_by(self, dimension: str, grouped: pl.DataFrame) -> pl.DataFrame:
        """Rank the groups of `grouped`, which is rows of `results` that went through `with_groups`.

        Such a leaderboard is made for one page, and is not stored.
        """
        settings = self._home.settings
        return board_of(dimension, {settings.returns.holding_days: grouped}, settings)

    def _by_horizon(self, dimension: str) -> list[Board]:
        """Return a dimension's board at each horizon, starting with that of the calls' own exits.

        A long board keeps the rows that are more than luck, and then those with the most calls.
        """
        boards = []
        for rows in self._table.filter(dimension=dimension).partition_by("horizon"):
            is_luck = col("verdict") == SkillVerdict.LUCK.value
            shown = rows.with_row_index().sort(is_luck, -col("calls"), maintain_order=True).head(_MOST_ROWS)
            boards.append(Board(dimension, shown.sort("index").to_dicts(), len(rows)))
        return sorted(boards, key=lambda board: not board.rows[0]["own_window"])

    def _source_totals(self) -> dict[str, Row]:
        """Count each source's `decisions` and `holds`, and word why some are `pending`.

        The busiest is first.
        """
        calls = self._calls.select("source", "date", "decided_at", "direction", "reason")
        made = calls.filter(col("decided_at") <= seconds(self._home.now()))
        reasons = defaultdict(list)
        waiting = made.drop_nulls("reason").group_by("source", "reason").len()
        for source, reason, number in waiting.sort(
            "len", col("reason").cast(pl.String), descending=True
        ).iter_rows():
            reasons[source].append(f"{number:,} ({reason})")
        totals = made.group_by("source").agg(
            decisions=pl.len(),
            holds=(col("direction") == 0).sum(),
            first_day=col("date").min(),
            last_day=col("date").max(),
        )
        rows = totals.sort("decisions", col("source").cast(pl.String), descending=[True, False]).to_dicts()
        return {row["source"]: row | {"pending": ", ".join(reasons[row["source"]])} for row in rows}

    def _source_pages(self, totals: dict[str, Row]) -> Iterator[File]:
        """Yield the page of each source that the leaderboard links to."""
        ranked = self._table.filter("own_window", dimension=SOURCE)["rank"].count()
        measured = self._calls.select("source", "ticker", "holding_days", "alpha", "won")
        for_terms = measured.partition_by("source", as_dict=True)
        linked = self._table.filter(col("value").is_in(list(self.links)), dimension=SOURCE)
        horizons = linked.rows_by_key("value", named=True, include_key=True)
        splits = self._splits()
        results = self.results.select("source", "known_at", "pnl", "currency", "fees_known", ALPHA, RETURN)
        by_source = results.partition_by("source", as_dict=True)
        for name, path in self.links.items():
            calls = by_source.get((name,), results.clear())
            own = next(row for row in horizons[name] if row["own_window"])
            accounts = self._diagnoses.of_source(name)
            diagnosis = accounts.pop() if accounts and self._diagnoses.is_whole_source(accounts[0]) else None
            yield page(
                path,
                "source",
                clock=self.small_print["clock"],
                fee_words=fee_words(calls["fees_known"]),
                name=charts.name_of(own),
                row=own,
                **totals[name],
                ranked=ranked,
                terms=terms_of(for_terms[name,], self._home),
                diagnoses=self._diagnoses,
                diagnosis=diagnosis,
                journal=diagnosis and self._diagnoses.journal(diagnosis),
                accounts=accounts,
                verdict=record_verdict(horizons[name], compared=self._sizes[SOURCE]),
                horizons=horizons[name],
                edge=edge_verdict(horizons[name]),
                totals=charts.running_totals(calls, col(own["measure"])),
                splits=splits.get(name, {}),
            )

    def _splits(self) -> dict[str, dict[str, list[Row]]]:
        """Return leaderboard rows by source and then by dimension, for a few dimensions with few values.

        The p-values are corrected for every pair of a source and a value.
        """
        names = [name for name in self._boards if name != SOURCE and self._sizes[name] <= _FEW_VALUES]
        large = [row["value"] for row in self._boards[SOURCE][0].rows if row["calls"] >= FEWEST_CALLS]
        splits: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
        for dimension in dimensions_named(self._home, names[:_MOST_SPLITS] if large else []):
            calls = with_groups(self.results, dimension).filter(col("source").is_in(large))
            pair = pl.concat_str("source", "group", separator="\n")  # no source has a line break
            pairs = calls.select(pair).to_series()
            for row in self.rows_by(dimension.name, with_groups(calls, pairs)).to_dicts():
                source, _, value = row["value"].partition("\n")
                splits[source][dimension.name].append(row | {"value": value})
        return splits
