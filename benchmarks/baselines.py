"""What a team would otherwise use."""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

_SEPARATOR = "\n\n<!-- ENTRY_END -->\n\n"
_SECTIONS = re.compile(r"DECISION:\n(.*?)(?:\n\nREFLECTION:\n(.*))?$", re.DOTALL)
_RETURNS = """
COPY (
    WITH windows AS NOT MATERIALIZED (
        SELECT ticker, date, lead(date, 5) OVER later AS exit_date,
            lead(close, 5) OVER later / close - 1 AS change
        FROM read_parquet('{prices}') WINDOW later AS (PARTITION BY ticker ORDER BY date)
    )
    SELECT picks.date, picks.ticker, picks.source, picks.rating, stock.date AS entry_date, stock.exit_date,
        stock.change AS raw_return, spy.change AS benchmark_return, stock.change - spy.change AS alpha
    FROM read_parquet('{picks}') AS picks
    ASOF LEFT JOIN windows AS stock ON picks.ticker = stock.ticker AND picks.date <= stock.date
    LEFT JOIN (SELECT * FROM windows WHERE ticker = 'SPY') AS spy ON spy.date = stock.date
) TO '{out}' (FORMAT parquet)
"""


class _Entry(NamedTuple):
    tag: list[str]
    ticker: str
    thesis: str
    reflection: str


def duckdb_returns(picks: Path, prices: Path, out: Path) -> None:
    """Each pick's five-session return and alpha, from Parquet to Parquet."""
    import duckdb

    duckdb.sql(_RETURNS.format(picks=picks, prices=prices, out=out))


def alphalens_returns(picks: Path, prices: Path, out: Path) -> None:
    """The same for each distinct date and ticker."""
    import pandas as pd
    from alphalens.utils import compute_forward_returns

    def read(path: Path, *columns: str) -> pd.DataFrame:
        frame = pd.read_parquet(path, columns=["date", *columns], to_pandas_kwargs={"date_as_object": False})
        return frame.astype({"date": "datetime64[ns]"})

    closes = read(prices, "ticker", "close").pivot(index="date", columns="ticker", values="close")
    calls = pd.MultiIndex.from_frame(read(picks, "ticker").drop_duplicates(), names=["date", "asset"])
    forward = compute_forward_returns(pd.Series(1.0, calls), closes, periods=(5,)).iloc[:, 0]
    spy = (closes["SPY"].shift(-5) / closes["SPY"] - 1).reindex(forward.index.get_level_values("date"))
    pd.DataFrame({"raw_return": forward, "alpha": forward - spy.to_numpy()}).to_parquet(out)


def pyfolio_round_trips(fills: Path) -> int:
    """The number of round trips in a ledger, first in first out."""
    import pandas as pd
    from pyfolio.round_trips import extract_round_trips

    ledger = pd.read_parquet(fills).set_index("time").rename(columns={"ticker": "symbol"})
    ledger["amount"] = ledger["quantity"].where(ledger["side"] == "BUY", -ledger["quantity"])
    return len(extract_round_trips(ledger[["amount", "price", "symbol"]]))


def sliceline_search(journal: Path) -> Callable[[], object]:
    """Gives the search for the slices of one or two columns with the most losses. It corrects for nothing."""
    import pandas as pd
    from sliceline.slicefinder import Slicefinder

    trades = pd.read_parquet(journal)
    columns = trades.filter(like="column ").to_numpy()
    lost = (trades["exit_price"] < trades["entry"]).to_numpy(float)
    return lambda: Slicefinder(alpha=0.95, k=5, max_l=2, min_sup=20, verbose=False).fit(columns, lost)


def context_by_parsing(log: Path, ticker: str) -> str:
    """Parses the whole log on each call, the approach of TradingAgents v0.3.0."""
    resolved = []
    for block in reversed(log.read_text("utf-8").split(_SEPARATOR)):
        lines = block.strip().splitlines()
        if sections := _SECTIONS.search("\n".join(lines[1:])):
            tag = [field.strip() for field in lines[0].strip("[]").split("|")]
            _date, its_ticker, _rating, result, *_ = tag
            if result != "pending":
                resolved.append(_Entry(tag, its_ticker, *sections.groups()))
    same = [
        f"{entry.tag}\n{entry.thesis}\n{entry.reflection}" for entry in resolved if entry.ticker == ticker
    ]
    cross = [f"{entry.tag}\n{entry.reflection}" for entry in resolved if entry.ticker != ticker]
    return "\n\n".join(same[:5] + cross[:3])


def store_by_scanning(log: Path, ticker: str, day: str, text: str) -> None:
    """Scans the whole log for the key, then appends, with no lock and no fsync."""
    start = f"[{day} | {ticker} |"
    if not any(line.startswith(start) for line in log.read_text("utf-8").splitlines()):
        with log.open("a", encoding="utf-8") as file:
            file.write(f"{start} Buy | pending]\n\nDECISION:\n{text}{_SEPARATOR}")


def exit_by_loop(trade: dict[str, Any], bars: list[dict[str, Any]], kind: str, level: float) -> float | None:
    """What a stop, a target or a time limit changes in one trade's P&L, bar by bar. None if it saw no price.

    `bars` are its ticker's, from the day of its entry on. Both have their instants in seconds.
    """
    side, entry = trade["side"], trade["entry"]
    final = side * (trade["exit_price"] / entry - 1)
    change = None
    for held, bar in enumerate(bars):
        if bar["opened_at"] >= trade["left_at"]:
            break
        sees_open = bar["opened_at"] >= trade["entered_at"]
        sees_close = trade["entered_at"] <= bar["closed_at"] <= trade["left_at"]
        if sees_open and sees_close:
            prices = [bar["open"], bar["high"], bar["low"], bar["close"]]
        else:
            prices = [bar["close"]] if sees_close else [bar["open"]] if sees_open else []
        moves = [side * (price / entry - 1) for price in prices]
        if not moves:
            continue
        change = 0.0
        if kind == "stop" and min(moves) <= -level:
            return (min(moves[0], -level) - final) * entry * trade["size"]
        if kind == "take_profit" and max(moves) >= level:
            return (max(moves[0], level) - final) * entry * trade["size"]
        if kind == "max_days" and sees_close and held >= level:
            return (moves[-1] - final) * entry * trade["size"] if trade["sessions"] > level else 0.0
    return change


def equal_size_by_loop(trades: list[dict[str, Any]]) -> float:
    """What the mean stake on every trade changes in their P&L."""
    mean_stake = sum(trade["entry"] * trade["size"] for trade in trades) / len(trades)
    return sum((mean_stake / (trade["entry"] * trade["size"]) - 1) * _gross(trade) for trade in trades)


def daily_loss_by_loop(trades: list[dict[str, Any]], limit: float) -> float:
    """What it changes to skip the trades that were opened after their day's closed ones had lost `limit`."""
    total: dict[object, float] = defaultdict(float)
    stopped_at = {}
    for trade in sorted(trades, key=lambda trade: trade["left_at"]):
        total[trade["exit_day"]] += _gross(trade) - trade["fees"]
        if total[trade["exit_day"]] <= -limit:
            stopped_at.setdefault(trade["exit_day"], trade["left_at"])
    skipped = (trade for trade in trades if trade["entered_at"] >= stopped_at.get(trade["day"], math.inf))
    return -sum(_gross(trade) - trade["fees"] for trade in skipped)


def _gross(trade: dict[str, Any]) -> float:
    return trade["side"] * (trade["exit_price"] - trade["entry"]) * trade["size"]
