"""Brings `leaderboards` up to date."""

import pyarrow.compute as pc

from reflection_assets.domain.clock import NEVER
from reflection_assets.findings.history import Searches
from reflection_assets.reports.groups.figures import leaderboards_of
from reflection_assets.reports.groups.record import load_record
from reflection_assets.runner import Run
from reflection_assets.storage.schemas.leaderboards import LEADERBOARDS
from reflection_assets.storage.tables import WHOLE, Summary


def update_leaderboards(run: Run) -> Summary:
    rows = leaderboards_of(load_record(run.home), Searches(run.home).last(NEVER).set_aside)
    run.home.warehouse.table(LEADERBOARDS).write({WHOLE: rows})
    verdicts = rows["verdict"].to_pylist()
    return {
        "rows": len(rows),
        "dimensions": len(pc.unique(rows["dimension"])),
        "skill": verdicts.count("skill"),
        "harm": verdicts.count("harm"),
    }
