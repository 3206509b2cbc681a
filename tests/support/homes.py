"""Small homes with prices and picks of our own."""

import csv
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import yaml

from reflection_assets.domain.calendars import calendar_of
from reflection_assets.domain.clock import day_number, from_day_number
from reflection_assets.home import Home
from reflection_assets.storage.manifest import MANIFEST_NAME

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared" / "data"
LESSON_SWITCHES = (
    "instant_reflection_enabled",
    "regime_aware_enabled",
    "bias_protection_enabled",
    "fact_subjective_split_enabled",
)
EVERY_SWITCH = dict.fromkeys(
    [*LESSON_SWITCHES, "weekly_reflection_enabled", "prompt_meta_reflection_enabled"], True
)


def make_home(root, as_of=None, **settings):
    """Writes config.yaml. Unless the settings say otherwise, prices come from `<root>/prices`, and the
    provider is `auto`: a test turns the model on by serving one.
    """
    settings["llm"] = {"provider": "auto", **settings.get("llm", {})}
    (root / "prices").mkdir(parents=True, exist_ok=True)
    settings["prices"] = {"source": "prices", **settings.get("prices", {})}
    (root / "config.yaml").write_text(yaml.safe_dump(settings))
    return Home.open(root, as_of=as_of)


def sessions(start, count, ticker="SPY"):
    days = calendar_of(ticker).sessions
    first = np.searchsorted(days, day_number(pd.Timestamp(start).date()))
    return [from_day_number(day) for day in days[first : first + count]]


def write_prices(root, ticker, closes, start="2024-03-04", **columns):
    """One close per session of the ticker's exchange. None leaves that session out."""
    (root / "prices").mkdir(parents=True, exist_ok=True)
    with (root / "prices" / f"{ticker}.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["Date", "Close", *(name.replace("_", " ").title() for name in columns)])
        for row in zip(sessions(start, len(closes), ticker), closes, *columns.values(), strict=True):
            if row[1] is not None:
                writer.writerow(row)


def random_walk(seed, count):
    return (100 * np.exp(np.cumsum(np.random.default_rng(seed).normal(0.0003, 0.015, count)))).tolist()


def write_picks(path, rows):
    """`rows` are dicts with date, ticker, rating and any other column."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(rows).to_csv(path, index=False)
    return path


def table(root, name):
    """A table, read as a user would."""
    return pd.read_parquet(Path(root) / "data" / "warehouse" / name)


def tables(root, *names):
    """Whole tables without their provenance, to compare two homes."""
    warehouse = Path(root) / "data" / "warehouse"
    found = {
        name: pq.read_table(warehouse / name)
        for name in names or sorted(path.name for path in warehouse.glob("*/"))
    }
    return {
        name: rows.select([column for column in rows.column_names if not column.startswith("origin_")])
        for name, rows in found.items()
    }


def assert_same_tables(left, right, *names):
    expected, found = tables(left, *names), tables(right, *names)
    assert list(expected) == list(found)
    for name, rows in expected.items():
        if not rows.equals(found[name]):
            pairs = zip_longest(rows.to_pylist(), found[name].to_pylist())
            raise AssertionError(
                f"{name} differs: {next((pair for pair in pairs if pair[0] != pair[1]), 'in its types')}"
            )


def stored_bytes(root):
    """Every file that a user keeps, to show that nothing changed."""
    kept = [path for folder in ("data", "logs", "prompts") for path in (Path(root) / folder).rglob("*")]
    return {
        path.relative_to(root).as_posix(): path.read_bytes()
        for path in kept
        if path.is_file() and "state" not in path.parts and not path.name.endswith((".lock", MANIFEST_NAME))
    }
