"""Brings `leaderboards` up to date, and reads it. Nothing here loads pandas until there is work."""

from dataclasses import dataclass
from typing import Any

import pyarrow.compute as pc

from reflection_assets.calls.reference import Reference
from reflection_assets.domain.clock import NEVER
from reflection_assets.errors import InputError
from reflection_assets.findings.history import Searches
from reflection_assets.home import Home
from reflection_assets.reports.upkeep import OUTCOME_TABLES, inputs_signature
from reflection_assets.storage.schemas.leaderboards import LEADERBOARDS
from reflection_assets.storage.stamps import fingerprint, updating
from reflection_assets.storage.tables import WHOLE, Summary
from reflection_assets.tabular.headers import exact_key

ALL = "all"
SOURCE = "source"
FEWEST_CALLS = 20  # for a verdict
FEWEST_BLOCKS = 5


@dataclass(frozen=True)
class _Counts:
    rows: int
    dimensions: int
    skill: int
    harm: int


def record_signature(home: Home) -> str:
    settings = home.settings
    rules = [settings.returns, settings.imports.aliases, settings.findings]
    return fingerprint(inputs_signature(home, OUTCOME_TABLES), rules, Reference(home).signatures())


def update_leaderboards(home: Home) -> Summary:
    with updating(home.warehouse, LEADERBOARDS, _Counts) as freshness:
        set_aside = Searches(home).last(NEVER).set_aside
        inputs = fingerprint(record_signature(home), set_aside)
        if not freshness.is_fresh(WHOLE, inputs):
            from reflection_assets.reports.groups.figures import leaderboards_of
            from reflection_assets.reports.groups.record import load_record

            rows = leaderboards_of(load_record(home), set_aside)
            home.warehouse.table(LEADERBOARDS).write({WHOLE: rows})
            verdicts = rows["verdict"].to_pylist()
            dimensions = len(pc.unique(rows["dimension"]))
            counts = _Counts(len(rows), dimensions, verdicts.count("skill"), verdicts.count("harm"))
            freshness.record(WHOLE, inputs, counts)
        return dict(vars(freshness.facts[WHOLE]))


def read_leaderboard(home: Home, by: str = SOURCE, horizon: int | None = None) -> list[dict[str, Any]]:
    """One dimension at one horizon, best first. The default is the window for which each call was held."""
    rows = home.warehouse.table(LEADERBOARDS).read()
    if not len(rows):
        return []
    names = pc.unique(rows["dimension"]).to_pylist()
    named = [by] if by in names else [name for name in names if exact_key(name) == exact_key(by)]
    if not named:
        raise InputError(f"There is no leaderboard by {by}. Choose from: {', '.join(names)}.")
    rows = rows.filter(pc.field("dimension") == named[0])
    returns = home.settings.returns
    measured = sorted({returns.holding_days, *returns.extra_horizons})
    if horizon is not None and horizon not in measured:
        raise InputError(
            f"No horizon of {horizon} sessions is measured. Choose from {', '.join(map(str, measured))}, "
            "or add it to returns.extra_horizons and run again."
        )
    return rows.filter(
        pc.field("own_window") if horizon is None else pc.field("horizon") == horizon
    ).to_pylist()
