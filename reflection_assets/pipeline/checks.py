"""What a data team would fear, each as a question with an answer that says what to do.

A check takes a home and returns a `Checkup`. The Dagster UI shows its name and its docstring.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pyarrow.compute as pc

from reflection_assets.decisions import vanished
from reflection_assets.decisions.imported_files import imported_files
from reflection_assets.decisions.inputs.labels import followed_labels
from reflection_assets.decisions.lookup import rows_of_decisions
from reflection_assets.decisions.rejections import SET_ASIDE, describe, open_rejections
from reflection_assets.decisions.step import watched_files
from reflection_assets.domain.clock import DAY, from_day_number, seconds
from reflection_assets.domain.ratings import REVIEW
from reflection_assets.domain.terms import HELD_BACK, NoAlpha, Reason
from reflection_assets.domain.wording import count, figures
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.notices.step import undelivered
from reflection_assets.outcomes.returns.pending import vouching
from reflection_assets.outcomes.returns.progress import returns_progress
from reflection_assets.prices.bars import Bars
from reflection_assets.prices.dividends import BOTH_CLOSES
from reflection_assets.prices.renames import price_table
from reflection_assets.prices.store import PriceStore
from reflection_assets.reference.actions import actions_of
from reflection_assets.storage.arrays import align, integers, numbers
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES, REJECTED_ROWS
from reflection_assets.storage.schemas.fills import FILLS
from reflection_assets.storage.schemas.market import REALIZED_RETURNS
from reflection_assets.storage.stamps import remembered
from reflection_assets.storage.tables import BUCKETS
from reflection_assets.storage.threads import in_threads

if TYPE_CHECKING:
    from reflection_assets.reports.statements import Statement

_EXAMPLES = 20
_STATEMENTS_SHOWN = 5
_OF_STATEMENTS = (DECISION_ENTRIES, FILLS, REJECTED_ROWS, REALIZED_RETURNS)
_GRACE_DAYS = 3
_NAMED_BY_OTHER_CHECKS = (*HELD_BACK, Reason.NO_BENCHMARK)
_TAG_TOLERANCE = 0.0011  # a tag is rounded to 0.1%, and sources differ a little
_ENOUGH_TRADES = 50
_REFRESH = (
    "add the bar to the price file or, for Yahoo, run with --refresh-prices (in the UI, `refresh: true`)"
)
ADVICE = {
    Reason.WINDOW_OPEN: "wait for the exit session to close",
    Reason.TRADE_OPEN: "record its exit with `close`, or import a later export",
    Reason.NOT_FETCHED: "run without naming tickers or dates",
    Reason.NO_BENCHMARK: "add the benchmark's prices, or name another in returns.benchmark",
    Reason.NO_PRICES: "mend the ticker in its file, or add prices for those dates",
    Reason.ENTRY_MISSING: _REFRESH,
    Reason.EXIT_MISSING: _REFRESH,
    Reason.HISTORY_ENDED: "likely delisted or renamed; say which in the file that reference.actions names",
    Reason.SUSPECT: "mend the prices or the fills, or vouch for them",
    Reason.UNMATCHED_DIVIDENDS: f"{BOTH_CLOSES}, or name a benchmark of the same kind in returns.benchmarks",
    Reason.FEED_ERROR: "run again, or mend the price file",
    Reason.UNRECONCILED: "mend the row in its file, or export it with all its columns, and import it again",
    Reason.NO_MULTIPLIER: "set imports.multipliers, and import the file again",
    Reason.INCOMPLETE: "mend the row in its file, or import the export that holds the missing fills",
}
_IMPORT_AGAIN = (
    "and import it again with `run FILE` (in the UI, `files` in the run config of decision_entries)"
)
_REPLACE = (
    " For a row that conflicts with a stored pick, delete the row or, to let it win, run with --replace "
    "(in the UI, `replace: true` in the run config of decision_entries)."
)


@dataclass(frozen=True)
class Checkup:
    """The answer of one check. It passes with no faults."""

    faults: int
    message: str
    examples: list[dict[str, Any]] = field(default_factory=list)


def duplicate_keys(home: Home) -> Checkup:
    """No two decisions share an id."""
    counts = home.warehouse.table(DECISION_ENTRIES).read(["decision_id"])["decision_id"].value_counts()
    repeated = counts.field("values").filter(pc.greater(counts.field("counts"), 1)).to_pylist()
    advice = "A file was probably copied into data/warehouse/decision_entries. Take it out, and import it."
    message = f"{count(len(repeated), 'key')} stored twice. {advice}" if repeated else "Every key is unique."
    return Checkup(len(repeated), message, [{"decision_id": key} for key in repeated[:_EXAMPLES]])


def rejected_rows(home: Home) -> Checkup:
    """Every input row was stored or already known."""
    # A ledger that starts amid a position is no fault of the file.
    rows = open_rejections(home).filter(~pc.field("cause").isin(SET_ASIDE))
    if not rows.num_rows:
        return Checkup(0, "No row is kept aside.")
    examples = rows.select(["file", "row", "cause"])[:_EXAMPLES].to_pylist()
    has_conflicts = len(rows["decision_id"].drop_null()) > 0
    advice = f"Mend the file, and the next run takes it.{_REPLACE if has_conflicts else ''}"
    message = f"{count(len(rows), 'row')} kept aside in data/warehouse/rejected_rows. {advice}"
    return Checkup(len(rows), f"{message} The first: {describe(examples[0])}", examples)


def unknown_ratings(home: Home) -> Checkup:
    """Every rating that was typed could be read."""
    table = home.warehouse.table(DECISION_ENTRIES)
    is_unread = (pc.field("rating") == REVIEW) & (pc.utf8_upper(pc.field("rating_as_typed")) != REVIEW)
    ratings = {part: table.read_part(part, ["rating"])["rating"].unique() for part in table.parts()}
    parts = [part for part, own in ratings.items() if REVIEW in own.to_pylist()]
    columns = ["decision_id", "rating", "rating_as_typed", "origin_file", "origin_row", "input_id"]
    rows = table.read(columns, parts).filter(is_unread)
    if not len(rows):
        return Checkup(0, "Every rating is known.")
    examples = rows.drop_columns(["rating", "input_id"])[:_EXAMPLES].to_pylist()
    first = rows[:1].to_pylist()[0]
    advice = f"{_mend_at(home, first)} Or say what it means under imports.ratings."
    message = f"{count(len(rows), 'pick')} with an unknown rating, and so no win or loss."
    return Checkup(len(rows), f"{message} The first is {first['rating_as_typed'][:40]!r}. {advice}", examples)


def _mend_at(home: Home, decision: dict[str, Any]) -> str:
    """Say in which file and row a decision can be mended."""
    origin = decision["origin_file"] or ""
    if origin in followed_labels(home):
        which = f"the id {decision['input_id']}" if decision["input_id"] else decision["decision_id"]
        return f"Mend it upstream, in the row of {origin} with {which}."
    path = home.path(origin)
    if not path.exists():
        return f"Its file, {origin}, is gone. Put it back mended, or take the pick out with `remove`."
    place = f"Mend it in {origin}, row {decision['origin_row']}"
    return (
        f"{place}." if path == home.log_path or path in watched_files(home) else f"{place}, {_IMPORT_AGAIN}."
    )


def vanished_picks(home: Home) -> Checkup:
    """Every stored pick is still in its file, as far as that file's dates reach."""
    rows = vanished.vanished_picks(home)
    if not len(rows):
        return Checkup(0, "No pick has vanished from its file.")
    examples = rows.select(["decision_id", "origin_file"])[:_EXAMPLES].to_pylist()
    return Checkup(
        len(rows),
        f"{count(len(rows), 'stored pick')} vanished from the file that it came from. The first is "
        f"{examples[0]['decision_id']}, from {examples[0]['origin_file']}. To remove such picks, run "
        "with --vanished remove (in the UI, `vanished: remove` in the run config of decision_entries). "
        "With `keep`, they stay.",
        examples,
    )


def benchmark_prices(home: Home) -> Checkup:
    """The benchmark of every closed call has prices."""
    table = home.warehouse.table(REALIZED_RETURNS)

    def lacking_alpha() -> list[dict[str, Any]]:
        rows = table.read(["benchmark", "reason", "no_alpha"])
        waits = (pc.field("reason") == Reason.NO_BENCHMARK.value) | (
            pc.field("no_alpha") == NoAlpha.NO_PRICES.value
        )
        return rows.filter(waits)["benchmark"].value_counts().to_pylist()

    priced = PriceStore(home).last_days()  # a home of trades may do without any prices at all
    counts = remembered(home.warehouse, "lacking_alpha", table.versions(), lacking_alpha) if priced else []
    found = [
        {"benchmark": one["values"], "calls": one["counts"]}
        for one in counts
        if not priced.keys() & actions_of(home).names_of(one["values"])
    ]
    if not found:
        return Checkup(0, "No benchmark lacks prices.")
    name, calls = found[0].values()
    is_usual = name == home.settings.returns.benchmark
    setting = "returns.benchmark" if is_usual else "returns.benchmarks"
    return Checkup(
        len(found),
        f"The benchmark {name} has no prices, which leaves {count(calls, 'call')} without an alpha. Add "
        f"its prices to {home.settings.prices.source}, or set {setting} in config.yaml to a ticker that "
        "has some.",
        found[:_EXAMPLES],
    )


def undelivered_notices(home: Home) -> Checkup:
    """Every notice was delivered."""
    try:
        waiting = undelivered(home)
    except InputError as error:
        return Checkup(1, f"No notice can be sent. {error}")
    found = [{"channel": name, "title": message.title} for name, own in waiting.items() for message in own]
    if not found:
        return Checkup(0, "No notice waits.")
    advice = (
        f"Check that the service is up, and its URL in {home.settings.notify.url_env}. Each run tries again."
    )
    return Checkup(
        len(found), f"{count(len(found), 'notice')} not delivered to {', '.join(waiting)}. {advice}", found
    )


def overdue_picks(home: Home) -> Checkup:
    """No pick is still pending three days after its window closed."""
    deadline = seconds(home.now()) - _GRACE_DAYS * DAY
    parts = returns_progress(home).overdue_parts
    columns = ["decision_id", "ticker", "date", "reason", "detail", "due_at"]
    rows = home.warehouse.table(REALIZED_RETURNS).read(columns, parts)
    rows = rows.filter(integers(rows["due_at"], missing=deadline) < deadline)
    rows = rows.filter(~pc.field("reason").isin(list(map(str, _NAMED_BY_OTHER_CHECKS))))
    if not rows.num_rows:
        return Checkup(0, "No pick is overdue.")
    causes = [
        f"{item['counts']:,} with {item['values']} ({ADVICE[item['values']]})"
        for item in rows["reason"].value_counts().to_pylist()
    ]
    newest = rows.sort_by([("due_at", "descending")]).drop_columns("due_at")[:_EXAMPLES]
    examples = newest.drop_columns(["ticker", "date"]).to_pylist()
    advice = "The newest is {decision_id}: {detail}".format(**examples[0])
    if examples[0]["reason"] == Reason.NO_PRICES:
        for decision in rows_of_decisions(home.warehouse.table(DECISION_ENTRIES), newest[:1]).to_pylist():
            advice += f". Is the ticker mistyped? {_mend_at(home, decision)}"
    return Checkup(len(rows), f"{count(len(rows), 'pick')} overdue: {'; '.join(causes)}. {advice}", examples)


def reconciliation(home: Home) -> Checkup:
    """Every trade agrees with the profit or cash that its file states."""
    return Checkup(**_statements(home)["checkup"])


def statement_lines(home: Home) -> list[str]:
    """Return a line on each of the last few exports that were imported."""
    return _statements(home)["lines"]


def _statements(home: Home) -> dict[str, Any]:
    """Compare each export with its own figures. The answer is remembered, so an idle run loads no Polars."""

    def compare() -> dict[str, Any]:
        from reflection_assets.reports.statements import statements_of

        statements = statements_of(home)
        lines = [statement.line() for statement in statements[-_STATEMENTS_SHOWN:]]
        return {"lines": lines, "checkup": vars(_reconciled(statements, " ".join(lines)))}

    tables = [home.warehouse.table(spec).versions() for spec in _OF_STATEMENTS]
    return remembered(home.warehouse, "reconciliation", (tables, imported_files(home)), compare)


def _reconciled(statements: "list[Statement]", summary: str) -> Checkup:
    """Name the trades that are held back, or else give the summary."""
    faulty = [statement for statement in statements if statement.held_back]
    faulty_first = {one.file: one for one in (*faulty, *statements)}
    shown = list(faulty_first.values())[:_EXAMPLES]
    examples = [{"file": one.file, "format": one.format_name, "result": one.result()} for one in shown]
    if not faulty:
        return Checkup(0, summary or "No broker's export was imported.", examples)
    faults = sum(statement.held_back.total() for statement in faulty)
    reason, detail = faulty[0].first_fault
    message = f"{count(faults, 'trade')} held back. The first: {detail}. To fix it, {ADVICE[reason]}."
    return Checkup(faults, message, examples)


def suspect_prices(home: Home) -> Checkup:
    """No move looks like a change of unit or an unapplied split, or is at odds with its own file."""

    def moves(bucket: int) -> list[dict[str, Any]]:
        bars = Bars(price_table(home), bucket, seconds(home.now()))
        return [
            {
                "ticker": bars.rows["ticker"][bar].as_py(),
                "date": str(from_day_number(bars.days[bar])),
                "from": float(bars.prices[bar - 1]),
                "to": float(bars.prices[bar]),
            }
            for bar in bars.suspects(home.settings.prices.vouched).tolist()
        ]

    found = [move for bucket in in_threads(moves, BUCKETS) for move in bucket]
    if not found:
        return Checkup(0, "No move is suspect.")
    days = defaultdict(list)
    for move in found[:_EXAMPLES]:
        days[move["ticker"]].append(move["date"])
    advice = "Mend the prices or, for the moves that are real, add this line to config.yaml:"
    message = f"{count(len(found), 'suspect move')}; no pick resolves across one. {advice} {vouching(days)}"
    return Checkup(len(found), message, found[:_EXAMPLES])


def disagreeing_tags(home: Home) -> Checkup:
    """The tags of entries that arrived resolved agree with the prices."""
    decisions, returns = map(home.warehouse.table, (DECISION_ENTRIES, REALIZED_RETURNS))
    found = []
    for part in decisions.parts():
        if not decisions.read_part(part, ["logged_days"])["logged_days"].drop_null():
            continue
        calls = decisions.read_part(part, ["decision_id", "logged_return", "logged_alpha"])
        results = returns.read_part(part, ["decision_id", "raw_return", "alpha"])
        measured = align(results, calls["decision_id"])
        for name in ("raw_return", "alpha"):
            calls = calls.append_column(name, measured[name])
        return_gap = abs(numbers(calls["logged_return"]) - numbers(calls["raw_return"]))
        alpha_gap = abs(numbers(calls["logged_alpha"]) - numbers(calls["alpha"]))
        for call in calls.filter((return_gap > _TAG_TOLERANCE) | (alpha_gap > _TAG_TOLERANCE)).to_pylist():
            tag = figures(call["logged_return"], call["logged_alpha"])
            by_prices = figures(call["raw_return"], call["alpha"])
            found.append({"decision_id": call["decision_id"], "tag": tag, "measured": by_prices})
    if not found:
        return Checkup(0, "No imported tag disagrees with the prices.")
    advice = "Statistics use the measured figures, and prompts the tag. Correct the tags in their log."
    message = f"{count(len(found), 'imported tag')} at odds with the prices. {advice}"
    return Checkup(len(found), message, found[:_EXAMPLES])


def too_few_trades(home: Home) -> Checkup:
    """Regime-aware ranking and the fact and opinion split have 50 closed trades to work with."""
    review = home.settings.review_agent
    on = [key for key in ("regime_aware_enabled", "fact_subjective_split_enabled") if getattr(review, key)]
    closed = returns_progress(home).resolved
    if not on or closed >= _ENOUGH_TRADES:
        return Checkup(0, f"{count(closed, 'trade')} closed.")
    advice = f"Turn {' and '.join(on)} off until {_ENOUGH_TRADES} have."
    return Checkup(1, f"Only {count(closed, 'trade')} closed. {advice}")
