"""A small home, and real Dagster runs in it."""

import os

import dagster as dg

from reflection_assets.decisions.step import update_decisions
from reflection_assets.defs import build_definitions
from tests.support.homes import make_home, random_walk, sessions, write_picks, write_prices

DAYS = sessions("2024-03-04", 60)


def small_home(root, picks=(("AAA", 0), ("BBB", 5), ("AAA", 10)), **settings):
    """Prices of 60 sessions, and an inbox file with a Buy for each ticker and session number."""
    home = make_home(root, **settings)
    for seed, ticker in enumerate(["AAA", "BBB", "SPY"]):
        write_prices(root, ticker, random_walk(seed, len(DAYS)))
    if picks:
        drop(home, [{"date": DAYS[at], "ticker": ticker, "rating": "Buy"} for ticker, at in picks])
    return home


def drop(home, rows, name="picks.csv"):
    """A file that has been in the inbox for a while."""
    path = write_picks(home.inbox / name, rows)
    os.utime(path, (0, path.stat().st_mtime - 60))


def execute(home, job="refresh", instance=None, *, ops=None, assets=None, definitions=None, **options):
    config = {
        "ops": {name: {"config": values} for name, values in (ops or {}).items()},
        "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
    }
    selection = [dg.AssetKey(name) for name in assets] if assets else None
    definition = (definitions or build_definitions(home.root)).resolve_job_def(job)
    return definition.execute_in_process(config, instance, asset_selection=selection, **options)


def imported(home):
    """The weeks are listed from the first stored pick on."""
    update_decisions(home)
    return home


def metadata(result, asset):
    """Of each materialization, by partition."""
    return {
        made.partition: {name: entry.value for name, entry in made.metadata.items()}
        for made in result.asset_materializations_for_node(asset)
    }
