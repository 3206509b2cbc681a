"""Reads the stored leaderboards. This module is light, since the CLI and the MCP server import it."""

from enum import StrEnum
from typing import Any

import pyarrow.compute as pc

from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.storage.schemas.leaderboards import LEADERBOARDS
from reflection_assets.tabular.headers import exact_key

ALL = "all"
SOURCE = "source"


class SkillVerdict(StrEnum):
    """What a group's mean says of it, once luck is allowed for."""

    SKILL = "skill"
    HARM = "harm"
    LUCK = "could be luck"


def read_leaderboard(home: Home, by: str = SOURCE, horizon: int | None = None) -> list[dict[str, Any]]:
    """Return one dimension's rows at one horizon, best first. By default, each call counts as it was held."""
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
