"""The measurements. Each runs in a process of its own, after its imports, and prints its figures as JSON."""

import json
import shutil
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

Figures = dict[str, float]
_CALLS = 200


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _median_call(call: Callable[[Any], object], arguments: Iterable[Any]) -> float:
    return statistics.median(_seconds(lambda argument=argument: call(argument)) for argument in arguments)


def _start_up() -> None:
    """What a process does once, however many picks there are."""
    import_module("reflection_assets.decisions.imports.picks")
    import_module("reflection_assets.operations.pipeline")
    from reflection_assets.domain.calendars import calendar_of

    calendar_of("SPY")


def generate(folder: str, picks: str, tickers: str) -> Figures:
    from benchmarks.data import write_everything

    write_everything(Path(folder), int(picks), int(tickers))
    return {}


def agreement(root: str, theirs: str) -> Figures:
    """Speed must not be bought with other results."""
    import pandas as pd

    ours = pd.read_parquet(Path(root) / "data" / "warehouse" / "realized_returns")
    both = ours.merge(pd.read_parquet(theirs), on=["date", "ticker", "source"], validate="1:1")
    gaps = pd.concat([(both[f"{name}_x"] - both[f"{name}_y"]).abs() for name in ("raw_return", "alpha")])
    assert len(both) == len(ours) and both.alpha_x.isna().equals(both.alpha_y.isna()) and gaps.max() < 1e-9
    return {"compared": int(both.alpha_x.count()), "difference": gaps.max()}


def duckdb(picks: str, prices: str, out: str) -> Figures:
    import_module("duckdb")
    from benchmarks.baselines import duckdb_returns

    return {"seconds": _seconds(lambda: duckdb_returns(Path(picks), Path(prices), Path(out)))}


def alphalens(picks: str, prices: str, out: str) -> Figures:
    import_module("alphalens.utils")
    from benchmarks.baselines import alphalens_returns

    return {"seconds": _seconds(lambda: alphalens_returns(Path(picks), Path(prices), Path(out)))}


def returns(root: str) -> Figures:
    from reflection_assets.home import Home
    from reflection_assets.outcomes.returns.step import update_returns

    _start_up()
    shutil.rmtree(Path(root) / "data" / "warehouse" / "realized_returns", ignore_errors=True)
    return {"seconds": _seconds(lambda: update_returns(Home.open(root)))}


def command(root: str, picks: str) -> Figures:
    """What `run` does, as a Dagster run with its checks, stopping after `lessons`. Timed from outside."""
    from reflection_assets.defs.automation import REFRESH_JOB
    from reflection_assets.defs.launch import Results, open_instance, run_job
    from reflection_assets.home import Home

    home = Home.open(root)
    assets = [
        "decision_entries",
        "price_histories",
        "realized_returns",
        "market_contexts",
        "reflections",
        "lesson_events",
        "lessons",
    ]
    with open_instance(home) as instance:
        run_job(
            home,
            instance,
            REFRESH_JOB,
            Results(),
            ops={"decision_entries": {"files": [picks]}},
            assets=assets,
        )
    return {}


def steps(root: str, *picks: str) -> Figures:
    """The same steps without start-up: no imports and no Dagster."""
    from reflection_assets.home import Home
    from reflection_assets.operations.pipeline import run_core

    _start_up()
    return {"seconds": _seconds(lambda: run_core(Home.open(root), list(map(Path, picks))))}


def weeks(root: str) -> Figures:
    from reflection_assets.home import Home
    from reflection_assets.review.prompts.step import update_prompt_evaluations
    from reflection_assets.review.weekly.step import stale_weeks, update_weekly_reports

    def report() -> None:
        stale = stale_weeks(home)
        update_weekly_reports(home, stale)
        update_prompt_evaluations(home, stale)

    _start_up()
    home = Home.open(root)
    return {"seconds": _seconds(report)}


def weeks_command(root: str) -> Figures:
    """The same as a Dagster run, which records an event for each week and asset. Timed from outside."""
    from reflection_assets.defs.automation import week_range_tags
    from reflection_assets.defs.launch import WEEKS_JOB, Results, open_instance, run_job
    from reflection_assets.home import Home
    from reflection_assets.review.weekly.step import stale_weeks

    home = Home.open(root)
    stale = stale_weeks(home)
    with open_instance(home) as instance:
        run_job(home, instance, WEEKS_JOB, Results(), tags=week_range_tags(stale[0], stale[-1]))
    return {}


def calls(root: str, tickers: str) -> Figures:
    """Medians of warm calls, each for another ticker or decision."""
    from benchmarks.data import LAST, THESES, ticker_names
    from reflection_assets import DecisionLog, ReviewAgent

    log, agent, names = DecisionLog(root), ReviewAgent(root), ticker_names(int(tickers))[:_CALLS]
    for name in names:
        assert log.get_past_context(name) and agent.get_similar_lessons(name, LAST)[0].matched
    return {
        "get_past_context": _median_call(log.get_past_context, names),
        "get_similar_lessons": _median_call(lambda name: agent.get_similar_lessons(name, LAST), names),
        "store_decision": _median_call(
            lambda name: log.store_decision(name, "2024-12-22", THESES[0] * 14, rating="Buy"), names
        ),
        "record_close": _median_call(
            lambda name: agent.record_close(name, "2024-12-22", LAST, 100, 101), names
        ),
    }


def whole_log_calls(root: str) -> Figures:
    from benchmarks.baselines import context_by_parsing, store_by_scanning
    from benchmarks.data import THESES, ticker_names

    log, names = Path(root) / "baseline_log.md", ticker_names(15)
    shutil.copy(Path(root) / "data" / "reflections" / "decision_log.md", log)
    return {
        "get_past_context": _median_call(lambda name: context_by_parsing(log, name), names),
        "store_decision": _median_call(
            lambda name: store_by_scanning(log, name, "2025-01-02", THESES[0] * 14), names
        ),
    }


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
