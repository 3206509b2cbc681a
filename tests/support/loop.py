"""Runs the core loop on a few picks."""

from reflection_assets.home import Home
from reflection_assets.pipeline.runs import run_core
from tests.support.homes import make_home, table, write_picks


def measured(root, *picks, as_of=None, **settings):
    """Imports the picks, which default to a Buy of AAA on 2024-03-04, and gives `realized_returns`."""
    home = make_home(root, as_of, **settings)
    rows = [{"date": "2024-03-04", "ticker": "AAA", "rating": "Buy", **pick} for pick in picks or [{}]]
    run_core(home, [write_picks(root / "picks.csv", rows)])
    return table(root, "realized_returns").sort_values("decision_id", ignore_index=True)


def outcome(root, as_of=None, settings=None, **pick):
    return measured(root, pick, as_of=as_of, **(settings or {})).iloc[0]


def rerun(root, as_of=None):
    return run_core(Home.open(root, as_of=as_of))
