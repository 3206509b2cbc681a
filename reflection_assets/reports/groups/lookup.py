"""Reads the stored leaderboards. This module is light, since the CLI and the MCP server import it."""

from enum import StrEnum
from typing import Any

import pyarrow.compute as pc

from reflection_assets.config.settings import Settings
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


def horizons_of(settings: Settings) -> list[int]:
    """Return the sessions of every horizon that is measured, in ascending order."""
    return sorted({settings.returns.holding_days, *settings.returns.extra_horizons})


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
    measured = horizons_of(home.settings)
    if horizon is not None and horizon not in measured:
        raise InputError(
            f"No horizon of {horizon} sessions is measured. Choose from {', '.join(map(str, measured))}, "
            "or add it to returns.extra_horizons and run again."
        )
    is_at_horizon = pc.field("own_window") if horizon is None else pc.field("horizon") == horizon
    return rows.filter(is_at_horizon).to_pylist()
