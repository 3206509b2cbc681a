"""The fund's code location: its own assets, and a home for each desk."""

from pathlib import Path

import dagster as dg

from fund.assets import prices, ratings
from reflection_assets.defs import build_definitions

PROJECT = Path(__file__).parent.parent


@dg.definitions
def defs() -> dg.Definitions:
    return dg.Definitions.merge(
        dg.Definitions(assets=[ratings, prices]),
        build_definitions(PROJECT / "desks" / "tech", name="tech"),
        dg.load_from_defs_folder(path_within_project=PROJECT),  # the value desk
    )
