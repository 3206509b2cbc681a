"""Finds the decision that an exit belongs to, and records the exit."""

import logging
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.api.arguments import checked_number
from reflection_assets.decisions.closes import RecordedClose, record_close, recorded_closes, with_closes
from reflection_assets.decisions.ledger.store import is_partly_closed
from reflection_assets.decisions.log.logbook import Logbook
from reflection_assets.decisions.log.rows import at_exchange, clean_trade_id, local_day
from reflection_assets.decisions.lookup import rows_in_scope, rows_of_decisions, scope_of
from reflection_assets.decisions.trades import is_open_trade
from reflection_assets.domain.clock import When, day_number, seconds
from reflection_assets.domain.keys import DecisionKey, as_rows, keys_of, normalize_source
from reflection_assets.domain.tickers import normalize_ticker
from reflection_assets.errors import InputError, ReflectionError
from reflection_assets.home import Home
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import REALIZED_RETURNS

logger = logging.getLogger(__name__)

_LISTED = 5
_MAY_BE_A_SPLIT = 1.3  # between the fills. Only prices can tell.


class Exit(NamedTuple):
    """A real exit as the caller states it. `fees` are those of both legs."""

    when: When
    entry_price: float
    exit_price: float
    fees: float | None


def find_decision(
    logbook: Logbook, ticker: str, when: When, source: str, trade_id: str | int | None, entry: float | None
) -> DecisionKey:
    """Return the key of the one decision of that day that fits, or raise InputError.

    Among several, the trade id decides. The time and the entry price narrow them too, where any match.
    """
    ticker = normalize_ticker(ticker)
    day, time = at_exchange(ticker, when)
    plain = DecisionKey(day, ticker, normalize_source(source))
    keys = logbook.keys_of_day(plain)
    trade_id = clean_trade_id(trade_id)
    if len(keys) > 1 or (keys and trade_id):
        rows = pa.concat_tables(map(logbook.find, keys))
        if trade_id:
            rows = rows.filter(pc.field("trade_id") == trade_id)
        for name, value in {"time": time, "entry": entry}.items():
            if value is not None and len(fitting := rows.filter(pc.field(name) == value)):
                rows = fitting
        keys = keys_of(rows)
    if not keys:
        named = f"{plain.id} with the trade id {trade_id!r}" if trade_id else plain.id
        raise InputError(f"No decision {named} is stored. Store it first, with the same date and source.")
    return _only(keys)


def _only(keys: list[DecisionKey]) -> DecisionKey:
    """Return the only key, or raise InputError that lists the candidates."""
    if len(keys) > 1:
        listed = ", ".join(key.id for key in keys[:_LISTED]) + (", …" if keys[_LISTED:] else "")
        raise InputError(
            f"{len(keys)} decisions fit: {listed}. Name one by its trade id, its date or time, or its entry."
        )
    return keys[0]


def close_decision(home: Home, logbook: Logbook, key: DecisionKey, real: Exit) -> None:
    """Check a real exit against its decision and the clock, and record it in the journal of closes."""
    exit_day, exit_time = at_exchange(key.ticker, real.when)
    if not key.date <= exit_day <= local_day(key.ticker, home.now()):
        raise InputError(
            f"The exit date {exit_day} must lie between the decision's date, {key.date}, and today."
        )
    stored = logbook.find(key)
    decision = stored.to_pylist()[0]
    is_open = bool(is_open_trade(stored)[0])
    if is_open and decision["origin_fills"] and is_partly_closed(home, decision):
        raise InputError(f"{key.id} is partly closed by its ledger. Import the fill that closes the rest.")
    if exit_time:
        made = decision["time"] or exit_time
        if not seconds(made) <= seconds(exit_time) <= seconds(home.now()):
            raise InputError(f"The exit time {real.when} must lie between the decision's time and now.")
    close = RecordedClose(
        key.id,
        key.ticker,
        day_number(exit_day),
        real.entry_price,
        checked_number("exit_price", real.exit_price),
        exit_time=seconds(exit_time) if exit_time else None,
        fees=None if real.fees is None else checked_number("fees", real.fees, positive=False),
        of_open_trade=is_open,
        keeps_entry=real.entry_price == decision["entry"],
    )
    record_close(home, close)
    if logbook.has_result(key):
        logger.warning(
            "%s had a result already. This exit restates it, in earlier as-of views and reports too.", key.id
        )


def close_as_typed(
    home: Home,
    ticker: str,
    exit_price: float,
    date: str | None,
    exit_date: str | None,
    entry: float | None,
    fees: float | None,
    source: str | None,
    trade_id: str | None,
) -> dict[str, Any]:
    """Record an exit as the `close` command takes it, and return the decision's row of `realized_returns`.

    Without a `date`, it closes the ticker's one open trade. The entry price defaults to the stored one.
    """
    from reflection_assets.decisions.step import update_decisions  # `record_close` does without the steps
    from reflection_assets.pipeline.runs import derive

    update_decisions(home)
    logbook = Logbook(home)
    if date:
        key = find_decision(logbook, ticker, date, source or "", trade_id, entry)
    else:
        key = _open_trade(home, ticker, source, clean_trade_id(trade_id), entry)
    entry = logbook.find(key)["entry"][0].as_py() if entry is None else entry
    if entry is None:
        raise InputError(f"{key.id} was stored with no entry price. Give it with --entry.")
    when = exit_date or home.now().replace(microsecond=0)
    close_decision(home, logbook, key, Exit(when, checked_number("--entry", entry), exit_price, fees))
    if not 1 / _MAY_BE_A_SPLIT < exit_price / entry < _MAY_BE_A_SPLIT:
        _look_for_split(home, key.ticker)
    derive(home)
    return rows_of_decisions(home.warehouse.table(REALIZED_RETURNS), as_rows([key])).to_pylist()[0]


def _look_for_split(home: Home, ticker: str) -> None:
    """Fetch the ticker's prices, which tell a large move from a split. A failure is only a warning.

    Other exits do without a fetch, so that `close` is quick and works offline.
    """
    from reflection_assets.pipeline.runs import run_steps
    from reflection_assets.pipeline.steps import PRICES

    try:
        run_steps(home, [PRICES], scope=scope_of([ticker]))
    except ReflectionError as error:
        logger.warning("Without prices, this move of %s cannot be told from a split. %s", ticker, error)


def _open_trade(
    home: Home, ticker: str, source: str | None, trade_id: str | None, entry: float | None
) -> DecisionKey:
    """Return the key of the ticker's one open trade, or of its trade with this id."""
    rows = rows_in_scope(home.warehouse.table(DECISION_ENTRIES), scope_of([ticker]))
    rows = with_closes(rows, recorded_closes(home))
    if source is not None:
        rows = rows.filter(pc.field("source") == normalize_source(source))
    rows = rows.filter(pc.field("trade_id") == trade_id if trade_id else is_open_trade(rows))
    if entry is not None and len(fitting := rows.filter(pc.field("entry") == entry)):
        rows = fitting
    if not len(rows):
        wanted = f"trade with the id {trade_id!r}" if trade_id else "open trade"
        raise InputError(f"{normalize_ticker(ticker)} has no {wanted}. Name a decision by its --date.")
    return _only(keys_of(rows))
