"""Seeded inputs: ten years of random-walk prices, picks on them, and logs with long entries."""

from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from reflection_assets.config.settings import LogSettings, ReviewSettings
from reflection_assets.decisions.log.format import write_entry
from reflection_assets.decisions.log.rows import new_entry
from reflection_assets.domain.calendars import calendar_of
from reflection_assets.domain.clock import DAY, day_number
from reflection_assets.domain.ratings import RATINGS
from reflection_assets.storage.arrays import dates, instants, labels

FIRST = date(2015, 1, 1)
LAST = date(2024, 12, 31)
SOURCES = [f"Firm {number}" for number in range(50)]
THESES = [
    "RSI has turned up from support on rising volume, and earnings estimates are moving higher.",
    "The news flow feels better, and the story should keep the mood around the stock strong.",
    "Valuation is near its five-year low, although sentiment has not turned with it so far.",
]
LONG_THESIS = THESES[0] * 14
LONG_ENTRY_CHARS = 1600
_TAG_AND_REFLECTION_CHARS = 330
LOG_ENTRIES = 10_000
JOURNAL_CALLS = 27_000
JOURNAL_COLUMNS = 12
_JOURNAL_TICKERS = 5
REPLAY_TICKERS = 20
REPLAYED = {"start": "2022-01-03", "end": "2024-12-19", "every": 5}


def ticker_names(count: int) -> list[str]:
    return [f"T{number:04d}" for number in range(count)]


def session_days() -> np.ndarray:
    sessions = calendar_of("SPY").sessions
    return sessions[(sessions >= day_number(FIRST)) & (sessions <= day_number(LAST))]


def write_prices(path: Path, tickers: int, *, reverting: bool = False) -> None:
    """A random walk for each ticker, and for SPY. If it is `reverting`, chasing a move is a mistake."""
    rng = np.random.default_rng(0)
    days = session_days()
    names = ["SPY", *ticker_names(tickers)]
    closes = 50 * np.exp(np.cumsum(rng.normal(0.0003, 0.02, (len(names), len(days))), axis=1))
    if reverting:
        closes *= np.exp(rng.normal(0, 0.04, (len(names), len(days) // 5 + 1))).repeat(5, axis=1)[
            :, : len(days)
        ]
    columns = {
        "ticker": labels(np.repeat(np.arange(len(names)), len(days)), names),
        "date": dates(np.tile(days, len(names))),
        "close": closes.ravel(),
        "volume": rng.integers(100_000, 10_000_000, closes.size),
    }
    pq.write_table(pa.table(columns), path)


def write_picks(
    path: Path, count: int, tickers: int, *, recent: bool = False, long_theses: bool = False
) -> None:
    """Distinct keys in random order. Recent picks fall in the last month and have a source of their own."""
    rng = np.random.default_rng(count)
    days = session_days()[-26:-6] if recent else session_days()
    sources = ["Newcomer"] if recent else SOURCES
    shape = (tickers, len(days), len(sources))
    ticker, day, source = np.unravel_index(rng.choice(np.prod(shape), count, replace=False), shape)
    theses = THESES
    if long_theses:
        words = " ".join(THESES).split()
        theses = [
            " ".join(rng.choice(words, 400))[: LONG_ENTRY_CHARS - _TAG_AND_REFLECTION_CHARS]
            for _ in range(2000)
        ]
    columns = {
        "date": dates(days[day]),
        "ticker": labels(ticker, ticker_names(tickers)),
        "source": labels(source, sources),
        "rating": labels(rng.choice(5, count, p=[0.35, 0.2, 0.2, 0.1, 0.15]), RATINGS),
        "conviction": rng.integers(3, 10, count) / 10,
        "thesis": labels(rng.integers(len(theses), size=count), theses),
    }
    pq.write_table(pa.table(columns), path)


def write_fills(path: Path, count: int, tickers: int) -> None:
    """A fill every few minutes. Positions are scaled in and out, and cross zero."""
    rng = np.random.default_rng(count)
    first = day_number(FIRST) * DAY
    seconds = first + np.sort(rng.choice(day_number(LAST) * DAY - first, count, replace=False))
    columns = {
        "time": instants(seconds),
        "ticker": labels(rng.integers(tickers, size=count), ticker_names(tickers)),
        "side": labels(rng.integers(2, size=count), ["BUY", "SELL"]),
        "quantity": rng.integers(1, 10, count) * 10,
        "price": np.round(rng.uniform(40, 60, count), 2),
    }
    pq.write_table(pa.table(columns), path)


def write_journal(path: Path, count: int, columns: int) -> None:
    """Day trades with columns of the user's own. Those with one tag, one phrase or a fresh loss lose more."""
    rng = np.random.default_rng(count)
    days = session_days()[200:]
    opened = np.sort(rng.choice(days, count)) * DAY + 15 * 3600
    opened += (np.arange(count) - opened.searchsorted(opened)) * 600
    own = {f"column {number}": rng.integers(3 + number % 6, size=count) for number in range(columns)}
    thesis = rng.integers(len(THESES), size=count)
    lost = rng.random(count) < np.where((own["column 3"] == 0) | (thesis == 1), 0.65, 0.45)
    lost |= np.roll(lost, 1) & (rng.random(count) < 0.2)
    trades = {
        "time": instants(opened),
        "exit_time": instants(opened + 300),
        "ticker": labels(rng.integers(_JOURNAL_TICKERS, size=count), ticker_names(_JOURNAL_TICKERS)),
        "rating": labels(rng.integers(1, size=count), RATINGS),
        "size": rng.integers(1, 100, count),
        "entry": np.full(count, 50.0),
        "exit_price": np.where(lost, 49.5, 50.5),
        "thesis": labels(thesis, THESES),
        "reference": [f"order {number}" for number in range(count)],  # a value for each row
    }
    pq.write_table(
        pa.table(trades | {name: labels(codes, list("abcdefgh")) for name, codes in own.items()}), path
    )


def write_home(root: Path, prices: Path, **settings: object) -> Path:
    """A home with every switch on, and no model."""
    root.mkdir(parents=True, exist_ok=True)
    config = {
        "prices": {"source": str(prices)},
        "llm": {"provider": "rules"},
        "review_agent": {key: True for key in ReviewSettings.model_fields if key.endswith("_enabled")},
    }
    (root / "config.yaml").write_text(yaml.safe_dump(config | settings))
    return root


def write_everything(folder: Path, picks: int, tickers: int) -> None:
    """Every file and home that the cases start from."""
    prices = folder / "prices.parquet"
    write_prices(prices, tickers)
    write_picks(folder / "large.parquet", picks, tickers)
    write_picks(folder / "tenth.parquet", picks // 10, tickers)
    write_picks(folder / "recent.parquet", 100, tickers, recent=True)
    write_picks(folder / "long.parquet", picks, tickers, long_theses=True)
    write_fills(folder / "fills.parquet", picks, max(tickers // 10, 1))
    write_fills(folder / "few_fills.parquet", picks // 10, max(tickers // 10, 1))
    write_journal(folder / "journal.parquet", min(picks, JOURNAL_CALLS), JOURNAL_COLUMNS)
    for name, columns in {"narrow": JOURNAL_COLUMNS, "wide": 500}.items():
        write_journal(folder / f"{name}.parquet", min(picks // 10, 5000), columns)
    write_home(folder / "empty", prices)
    write_home(
        folder / "no_fills", prices, imports={"shorts": True}
    )  # as in pyfolio, a sale may open a short
    write_prices(folder / "reverting.parquet", REPLAY_TICKERS, reverting=True)
    write_home(folder / "unreplayed", folder / "reverting.parquet")
    write_home(folder / "five_days", prices, returns={"extra_horizons": []})

    write_picks(folder / "log.parquet", min(picks, LOG_ENTRIES), min(tickers, 300), long_theses=True)
    log = write_home(folder / "log", prices) / LogSettings().path
    log.parent.mkdir(parents=True)
    entries = (
        new_entry(row["ticker"], row["date"], row["thesis"], rating=row["rating"], source=row["source"])
        for row in pq.read_table(folder / "log.parquet").sort_by("date").to_pylist()
    )
    log.write_text("".join(map(write_entry, entries)), "utf-8")
