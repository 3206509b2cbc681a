"""A home in a bucket, and an input that is followed. It needs the S3 server that `make test-all` installs."""

import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq
import sqlalchemy
from pyarrow.fs import FileSelector

from benchmarks.data import write_everything
from benchmarks.processes import python
from reflection_assets.decisions.step import update_decisions
from reflection_assets.home import Home
from tests.support.buckets import s3_server

_URL = "s3://fund/large"
_HOME_SHARE = 10  # the home in the bucket has a tenth of the picks


def measure_deployment(folder: Path, picks: int, tickers: int, repeats: int) -> str:
    """Returns a markdown table."""
    rows = [
        *_in_a_bucket(folder / "bucket", picks // _HOME_SHARE, tickers // _HOME_SHARE),
        _following(folder, picks, repeats),
    ]
    return "\n".join(["| Work | Measured | Target, at most | Met |", "|---|---|---|---|", *rows])


def _row(work: str, measured: str, target: str, is_met: bool | None) -> str:
    return f"| {work} | {measured} | {target} | {'' if is_met is None else 'yes' if is_met else '**no**'} |"


def _in_a_bucket(folder: Path, picks: int, tickers: int) -> list[str]:
    """Counts what the real command asks of a real server."""
    folder.mkdir()
    write_everything(folder, picks, tickers)
    command = partial(python, "-m", "reflection_assets", "--home", _URL)
    with s3_server() as relay:
        os.environ.update(relay.environment(), REFLECTION_CACHE=str(folder / "cache"))
        relay.upload_folder(folder / "empty", _URL)

        def counted(*commands: list[object]) -> tuple[int, int]:
            relay.reset()
            for words in commands:
                command(*words)
            return len(relay.requests), sum(relay.uploaded)

        counted(["run", folder / "large.parquet"], ["run"])
        files = relay.files().get_file_info(FileSelector(_URL.removeprefix("s3://"), recursive=True))
        size = sum(file.size or 0 for file in files if "/_store/" not in file.path)
        idle, _ = counted(["run"])
        last = pq.read_table(folder / "recent.parquet").to_pylist()[0]
        _, uploaded = counted(
            ["add", last["ticker"], "Buy", "--date", last["date"], "--source", "New"], ["run"]
        )
        os.environ["REFLECTION_CACHE"] = str(folder / "another")
        cold, _ = counted(["run"])
    share = f"{uploaded / 1e6:.1f} MB of {size / 1e6:.0f} MB, or {uploaded / size:.1%}"
    return [
        _row(f"An idle `run` on a bucket with {picks:,} picks", f"{idle} requests", "20", idle <= 20),
        _row("The same on a machine with an empty cache", f"{cold:,} requests", "", None),
        _row("What one more pick uploads", share, "10%", uploaded < size / 10),
    ]


def _following(folder: Path, picks: int, repeats: int) -> str:
    """Sets a run's look at an unchanged SQLite table against fetching its rows through SQLAlchemy."""
    with closing(sqlite3.connect(folder / "fund.db")) as database, database:
        database.execute("CREATE TABLE ratings (rating_id INTEGER PRIMARY KEY, date, ticker, rating, source)")
        rows = (
            (
                row,
                f"{2015 + row % 10}-{1 + row // 10 % 12:02}-15",
                f"T{row // 120 % 3000}",
                "Buy",
                f"Firm {row // 360_000}",
            )
            for row in range(picks)
        )
        database.executemany("INSERT INTO ratings VALUES (?, ?, ?, ?, ?)", rows)
    os.environ["FUND_DB"] = f"sqlite:///{folder / 'fund.db'}"
    (root := folder / "following").mkdir()
    (root / "config.yaml").write_text(
        "inputs: {ratings: {sql: SELECT * FROM ratings, url_env: FUND_DB, id: rating_id}}"
    )
    follow = partial(update_decisions, Home.open(root), follows=True)
    assert follow()["rows"] == picks

    def read() -> None:
        with sqlalchemy.create_engine(os.environ["FUND_DB"]).connect() as connection:
            connection.exec_driver_sql("SELECT * FROM ratings").all()

    def median(work: Callable[[], object]) -> float:
        seconds = []
        for _ in range(repeats):
            started = time.perf_counter()
            work()
            seconds.append(time.perf_counter() - started)
        return sorted(seconds)[repeats // 2]

    ours, theirs = median(follow), median(read)
    measured = f"{ours:.1f} s against {theirs:.1f} s for reading them, or {ours / theirs:.1f}×"
    return _row(f"Following {picks:,} unchanged rows", measured, "5×", ours <= 5 * theirs)
