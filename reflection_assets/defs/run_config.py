"""What a run may be told, asset by asset. An asset that is not listed takes no run config."""

from typing import Any

import dagster as dg
from pydantic import Field

from reflection_assets.decisions.lookup import scope_of
from reflection_assets.home import Home
from reflection_assets.runner import Options, Step


class ImportConfig(dg.Config):
    """What to import."""

    files: list[str] = Field([], description="Files of picks to import, besides the log and the inbox.")
    replace: bool = Field(
        False,
        description="Lets other content win over a stored decision, and lets an input lose many rows.",
    )
    vanished: str | None = Field(default=None, description="remove or keep: for picks that their file lost.")


class Narrowed(dg.Config):
    """The decisions that a step may call a service for."""

    tickers: list[str] = Field([], description="Only these tickers. Empty means all.")
    first_date: str | None = Field(default=None, description="Only decisions from this date on.")
    last_date: str | None = Field(default=None, description="Only decisions up to this date.")


class PriceConfig(Narrowed):
    """Which prices to get."""

    refresh: bool = Field(False, description="Gets whole histories again, to pick up corrections.")


class ReflectionConfig(Narrowed):
    """Which decisions to reflect on."""

    upgrade: bool = Field(False, description="Also asks the model about rule-based reflections.")


class ReportConfig(dg.Config):
    """How much the model writes."""

    full: bool = Field(False, description="Gives every week the model's prose, which costs money.")


_CONFIGS: dict[str, type[dg.Config]] = {
    "decision_entries": ImportConfig,
    "price_histories": PriceConfig,
    "reflections": ReflectionConfig,
    "weekly_reports": ReportConfig,
}


def config_schema(step: Step) -> dict[str, dg.Field] | None:
    """Return the fields of a step's run config, or None if it takes none."""
    config = _CONFIGS.get(step.name)
    return config.to_fields_dict() if config else None


def options_of(step: Step, home: Home, config: Any) -> Options:
    """Turn an op's run config into the runner's options, with its paths, tickers and dates read."""
    given = dict(config) if step.name in _CONFIGS else {}
    files = [home.path(file) for file in given.pop("files", [])]
    scope = scope_of(given.pop("tickers", []), given.pop("first_date", None), given.pop("last_date", None))
    return Options(files=files, scope=scope, **given)
