"""What a team would otherwise use."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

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
