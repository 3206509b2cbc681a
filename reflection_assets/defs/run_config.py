"""What a run may be told, asset by asset. An asset that is not listed takes no run config."""

from typing import Any

import dagster as dg
from pydantic import Field

from reflection_assets.decisions.lookup import scope_of
from reflection_assets.home import Home
from reflection_assets.runner import Options, Step


class ImportConfig(dg.Config):
    files: list[str] = Field([], description="Files of picks to import, besides the log and the inbox.")
    replace: bool = Field(False, description="Lets other content win over a stored decision with its key.")


class Narrowed(dg.Config):
    tickers: list[str] = Field([], description="Only these tickers. Empty means all.")
    first_date: str | None = Field(default=None, description="Only decisions from this date on.")
    last_date: str | None = Field(default=None, description="Only decisions up to this date.")


class PriceConfig(Narrowed):
    refresh: bool = Field(False, description="Gets whole histories again, to pick up corrections.")


class ReflectionConfig(Narrowed):
    upgrade: bool = Field(False, description="Also asks the model about rule-based reflections.")


class ReportConfig(dg.Config):
    full: bool = Field(False, description="Gives every week the model's prose, which costs money.")


_CONFIGS: dict[str, type[dg.Config]] = {
    "decision_entries": ImportConfig,
    "price_histories": PriceConfig,
    "reflections": ReflectionConfig,
    "weekly_reports": ReportConfig,
}


def config_schema(step: Step) -> dict[str, dg.Field] | None:
    config = _CONFIGS.get(step.name)
    return config.to_fields_dict() if config else None


def options_of(step: Step, home: Home, config: Any) -> Options:
    """From an op's run config. Paths, tickers and dates are read; other keys are options as they are."""
    given = dict(config) if step.name in _CONFIGS else {}
    files = [home.path(file) for file in given.pop("files", [])]
    scope = scope_of(given.pop("tickers", []), given.pop("first_date", None), given.pop("last_date", None))
    return Options(files=files, scope=scope, **given)
