"""Finds or writes the home that belongs to a log of TradingAgents."""

from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import yaml

from reflection_assets.config.settings import Settings
from reflection_assets.domain.benchmarks import COINS
from reflection_assets.domain.exchanges import BY_SUFFIX
from reflection_assets.errors import InputError
from reflection_assets.home import Home, find_home
from reflection_assets.storage.disk import locked, replace_file

_ENTERS_NEXT_DAY_FROM = (0, 7)  # the version of TradingAgents


def home_of(log: Path, config: Mapping[str, Any]) -> Home:
    """Return the home whose log this is, or else one beside the log, which is written on first use."""
    usual = find_home(None)
    for folder in [usual, *log.parents] if isinstance(usual, Path) else log.parents:
        with suppress(PermissionError):  # another user's folder
            if (folder / "config.yaml").is_file() and _owns(folder, log):
                return Home.open(folder)
    root = log.with_name(f"{log.stem}.reflection-assets")
    with locked(root / ".config.lock"):
        if not (root / "config.yaml").exists():
            replace_file(root / "config.yaml", yaml.safe_dump(_settings(log, config)).encode())
    home = Home.open(root)
    if home.log_path.resolve() != log:
        raise InputError(f"{root / 'config.yaml'} names another log. Set decision_log.path: ../{log.name}")
    return home


def _owns(folder: Path, log: Path) -> bool:
    """Return whether the folder is the home of this log.

    A config.yaml that cannot be read is another program's, unless it is plainly this log's.
    """
    try:
        return Home.open(folder).log_path.resolve() == log
    except InputError:
        text = (folder / "config.yaml").read_text("utf-8", errors="replace")
        is_named = "decision_log:" in text and log.name in text
        return is_named or (folder / Settings().decision_log.path).resolve() == log


def _settings(log: Path, config: Mapping[str, Any]) -> dict[str, Any]:
    """Return settings that measure as TradingAgents does, and pay no model, as it writes the reflections."""
    # Their `benchmark_ticker` holds for every listing, or else the map does. Its key "" is the default.
    by_suffix = dict(config.get("benchmark_map") or {})
    if for_all := config.get("benchmark_ticker"):
        by_suffix = dict.fromkeys(
            ["", *(f".{suffix.lstrip('.')}" for suffix in BY_SUFFIX if suffix)], for_all
        )
    default = by_suffix.pop("", "SPY")
    returns = {
        "holding_days": config.get("holding_period_days") or 5,
        "entry": "next_close" if _installed_version() >= _ENTERS_NEXT_DAY_FROM else "same_close",
        "benchmark": default,
        "benchmarks": by_suffix | {COINS: default},
    }
    return {
        "decision_log": {"path": f"../{log.name}", "resolved_field": True},
        "prices": {"source": "yahoo"},
        "returns": returns,
        "llm": {"provider": "rules"},
        "review_agent": {"win_measure": "alpha", "weekly_reflection_enabled": True},
    }


def _installed_version() -> tuple[int, ...]:
    """Return the major and minor version of TradingAgents, or nothing if that cannot be told."""
    with suppress(PackageNotFoundError, ValueError):
        return tuple(map(int, version("tradingagents").split(".")[:2]))
    return ()
