"""The measurements. Each runs in a process of its own, after its imports, and prints its figures as JSON."""

import json
import shutil
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks.processes import Figures
from reflection_assets.cli.main import collect_garbage_rarely

_CALLS = 200
_BASELINE_CALLS = 15


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _median_call(call: Callable[[Any], object], arguments: Iterable[Any]) -> float:
    return statistics.median(_seconds(partial(call, argument)) for argument in arguments)


def _start_up() -> None:
    """What a process does once, however many picks there are."""
    import_module("reflection_assets.decisions.imports.picks")
    import_module("reflection_assets.pipeline.runs")
    from reflection_assets.domain.calendars import calendar_of
    from reflection_assets.pipeline.steps import STEPS

    for step in STEPS:
        import_module(step.build.partition(":")[0])
    calendar_of("SPY")


def generate(folder: str, picks: str, tickers: str) -> Figures:
    from benchmarks.data import write_everything

    write_everything(Path(folder), int(picks), int(tickers))
    return {}


def agreement(root: str, theirs: str) -> Figures:
    """Speed must not be bought with other results."""
    import pandas as pd

    ours = pd.read_parquet(Path(root) / "data" / "warehouse" / "realized_returns")
    key = ["date", "ticker", "source"]
    both = ours.merge(pd.read_parquet(theirs), on=key, suffixes=("_ours", "_theirs"), validate="1:1")
    gaps = pd.concat(
        [(both[f"{name}_ours"] - both[f"{name}_theirs"]).abs() for name in ("raw_return", "alpha")]
    )
    assert len(both) == len(ours)
    assert both.alpha_ours.isna().equals(both.alpha_theirs.isna())
    assert gaps.max() < 1e-9
    return {"compared": int(both.alpha_ours.count()), "difference": gaps.max()}


def duckdb(picks: str, prices: str, out: str) -> Figures:
    import_module("duckdb")
    from benchmarks.baselines import duckdb_returns

    return {"seconds": _seconds(lambda: duckdb_returns(Path(picks), Path(prices), Path(out)))}


def alphalens(picks: str, prices: str, out: str) -> Figures:
    import_module("alphalens.utils")
    from benchmarks.baselines import alphalens_returns

    return {"seconds": _seconds(lambda: alphalens_returns(Path(picks), Path(prices), Path(out)))}


def pyfolio(fills: str) -> Figures:
    import_module("pyfolio.round_trips")
    from benchmarks.baselines import pyfolio_round_trips

    return {"seconds": _seconds(lambda: pyfolio_round_trips(Path(fills)))}


def ledger(root: str, fills: str) -> Figures:
    """From a file of fills to stored trades."""
    from reflection_assets.decisions.step import update_decisions
    from reflection_assets.home import Home

    _start_up()
    return {"seconds": _seconds(lambda: update_decisions(Home.open(root), [Path(fills)]))}


def sliceline(journal: str) -> Figures:
    from benchmarks.baselines import sliceline_search

    search = sliceline_search(Path(journal))
    search()
    return {"seconds": _seconds(search)}


def search(root: str) -> Figures:
    """One corrected search over the journal's own columns, by results and by wins, with the test by money.

    Like SliceLine's, its second run is timed.
    """
    import numpy as np

    from reflection_assets.calls.features import own_feature
    from reflection_assets.calls.frame import load_calls
    from reflection_assets.domain.clock import NEVER
    from reflection_assets.findings.sample import ClosedCalls, Sample
    from reflection_assets.findings.search.discovery import discover
    from reflection_assets.findings.search.evidence import Evidence
    from reflection_assets.home import Home

    home = Home.open(root)
    sample = Sample(ClosedCalls(home, load_calls(home)))
    columns = [own_feature(name) for name in sample.facts.own_names if name.startswith("column ")]

    def run() -> None:
        evidence = Evidence(sample.facts, sample.snapshot(NEVER), NEVER)
        (found,) = discover(evidence, columns, np.ones(len(evidence.results), bool), 0.05).found
        assert found.rule.conditions[0].feature == "column 3"

    run()
    return {"seconds": _seconds(run)}


def checks(root: str) -> Figures:
    """Medians of warm calls, where findings on a tag, a phrase and behaviour stand."""
    from benchmarks.data import LAST, THESES, ticker_names
    from reflection_assets import DecisionLog, ReviewAgent

    log = DecisionLog(root)
    agent = ReviewAgent(root)
    names = ticker_names(5) * (_CALLS // 5)

    def check(name: str) -> Any:
        return agent.check(name, "Buy", THESES[1], as_of=f"{LAST}T14:00", size=10, fields={"column 3": "a"})

    assert len(check(names[0]).findings) >= 2
    assert log.get_past_context(names[0])
    return {
        "check": _median_call(check, names),
        "get_past_context": _median_call(log.get_past_context, names),
    }


def _trades_on_bars(count: str) -> tuple[Any, list[dict[str, Any]]]:
    from benchmarks.trades import random_bars, random_trades

    bars = random_bars(tickers=100, sessions=2500)
    return bars, random_trades(bars, int(count))


def what_if_home(root: str, count: str) -> Figures:
    """Writes a home with that many trades, and measures them."""
    from benchmarks.data import write_home
    from benchmarks.trades import write_bars, write_trades
    from reflection_assets.home import Home
    from reflection_assets.pipeline.runs import THROUGH_FINDINGS, run_steps

    bars, trades = _trades_on_bars(count)
    folder = write_home(Path(root), Path(root) / "bars.parquet")
    write_bars(folder / "bars.parquet", bars)
    run_steps(Home.open(root), THROUGH_FINDINGS[:-1], files=[write_trades(folder / "trades.parquet", trades)])
    return {}


def what_ifs(root: str) -> Figures:
    """All five what-ifs at all their levels, with intervals, from the frame and the stored bars."""
    from reflection_assets.calls.frame import load_calls
    from reflection_assets.diagnosis.catalog import POINTS, rows_of
    from reflection_assets.diagnosis.columns import with_trade_columns
    from reflection_assets.diagnosis.point import Kind
    from reflection_assets.diagnosis.record import Record
    from reflection_assets.diagnosis.what_ifs import TRIED_RULES
    from reflection_assets.domain.clock import seconds
    from reflection_assets.home import Home

    home = Home.open(root)
    names = [point.__name__ for point, (kind, _) in POINTS.items() if kind == Kind.WHAT_IF]
    frame = load_calls(home)  # which the steps of a run share

    def run() -> None:
        calls = with_trade_columns(home, frame, TRIED_RULES, seconds(home.now()))
        assert all(row["verdict"] for row in rows_of(Record(calls, home.settings), names))

    _start_up()
    return {"seconds": _seconds(run)}


def what_ifs_by_loop(count: str) -> Figures:
    """The same rules and levels, on trades and bars that are in memory already, with no intervals."""
    from benchmarks.baselines import daily_loss_by_loop, equal_size_by_loop, exit_by_loop
    from reflection_assets.diagnosis.what_ifs import TRIED_RULES

    bars, trades = _trades_on_bars(count)
    paths = [bars[trade["ticker"]][trade["first_bar"] :][: trade["sessions"] + 1] for trade in trades]

    def run() -> None:
        for rule in TRIED_RULES:
            for trade, path in zip(trades, paths, strict=True):
                exit_by_loop(trade, path, rule.kind.value, rule.level)
        equal_size_by_loop(trades)
        for limit in (200, 400, 600, 1000):
            daily_loss_by_loop(trades, limit)

    return {"seconds": _seconds(run)}


def returns(root: str) -> Figures:
    """Measures every pick anew, from the stored decisions and prices."""
    from reflection_assets.home import Home
    from reflection_assets.pipeline.runs import run_steps
    from reflection_assets.pipeline.steps import STEPS

    _start_up()
    shutil.rmtree(Path(root) / "data" / "warehouse" / "realized_returns", ignore_errors=True)
    measuring = [step for step in STEPS if step.name == "realized_returns"]
    return {"seconds": _seconds(lambda: run_steps(Home.open(root), measuring))}


def command(root: str, picks: str) -> Figures:
    """What `run` does before the weekly assets, as a Dagster run with its checks. Timed from outside."""
    collect_garbage_rarely()
    from reflection_assets.defs.instance import open_instance
    from reflection_assets.defs.launch import run_job
    from reflection_assets.defs.naming import REFRESH_JOB
    from reflection_assets.home import Home

    home = Home.open(root)
    with open_instance(home) as instance:
        run_job(home, instance, REFRESH_JOB, ops={"decision_entries": {"files": [picks]}})
    return {}


def steps(root: str, *picks: str) -> Figures:
    """The same steps without start-up: no imports and no Dagster."""
    from reflection_assets.home import Home
    from reflection_assets.pipeline.runs import run_core

    _start_up()
    return {"seconds": _seconds(lambda: run_core(Home.open(root), list(map(Path, picks))))}


def weeks(root: str) -> Figures:
    """Every week's report and prompt evaluation, without start-up."""
    from reflection_assets.home import Home
    from reflection_assets.pipeline.due import weekly_steps
    from reflection_assets.pipeline.runs import run_steps

    _start_up()
    home = Home.open(root)
    return {"seconds": _seconds(lambda: run_steps(home, weekly_steps(home)))}


def weeks_command(root: str) -> Figures:
    """The same as a Dagster run, which records an event for each week and asset. Timed from outside."""
    collect_garbage_rarely()
    from benchmarks.data import FIRST, LAST
    from reflection_assets.defs.build import WEEKS_JOB
    from reflection_assets.defs.instance import open_instance
    from reflection_assets.defs.launch import run_job
    from reflection_assets.defs.schedule import week_range_tags
    from reflection_assets.home import Home
    from reflection_assets.reports.weeks import week_start_of

    home = Home.open(root)
    first, last = (week_start_of(day, home.settings) for day in (FIRST, LAST))
    with open_instance(home) as instance:
        run_job(
            home,
            instance,
            WEEKS_JOB,
            tags=week_range_tags(first, last),
            assets=["weekly_reports", "prompt_evaluations"],
        )
    return {}


def replay(root: str, tickers: str, picks: str) -> Figures:
    """On 150 dates. The rule chases, and asks `check` each time. Its calls are saved to `picks`."""
    import pandas as pd

    import reflection_assets
    from benchmarks.data import REPLAYED, ticker_names

    made = {}

    def rule(brief: Any) -> dict[str, Any] | None:
        closes = brief.prices["adj_close"]
        call = {"rating": "Buy" if closes.iloc[-1] > closes.iloc[-6] else "Sell", "text": "It is moving."}
        made[brief.date, brief.ticker] = {"date": brief.date, "ticker": brief.ticker, **call}
        return None if brief.check(**call).verdict == "avoid" else call

    def run() -> None:
        result = reflection_assets.replay(
            rule, root, tickers=ticker_names(int(tickers)), quiet=True, **REPLAYED
        )
        assert result.changed > 0  # findings stood, and were kept up to date

    _start_up()
    seconds = _seconds(run)
    pd.DataFrame(made.values()).to_parquet(picks)
    return {"seconds": seconds}


def calls(root: str, tickers: str) -> Figures:
    """Medians of warm calls, each for another ticker or decision."""
    from benchmarks.data import LAST, LONG_THESIS, ticker_names
    from reflection_assets import DecisionLog, ReviewAgent

    log = DecisionLog(root)
    agent = ReviewAgent(root)
    names = ticker_names(int(tickers))[:_CALLS]
    for name in names:  # warms both, and shows that the calls find something
        assert log.get_past_context(name)
        assert agent.get_similar_lessons(name, LAST)[0].matched
    return {
        "get_past_context": _median_call(log.get_past_context, names),
        "get_similar_lessons": _median_call(lambda name: agent.get_similar_lessons(name, LAST), names),
        "store_decision": _median_call(
            lambda name: log.store_decision(name, "2024-12-22", LONG_THESIS, rating="Buy"), names
        ),
        "record_close": _median_call(
            lambda name: agent.record_close(name, "2024-12-22", LAST, entry_price=100, exit_price=101), names
        ),
    }


def whole_log_calls(root: str) -> Figures:
    """Medians of the baselines that read the whole log on each call."""
    from benchmarks.baselines import context_by_parsing, store_by_scanning
    from benchmarks.data import LONG_THESIS, ticker_names

    log = Path(root) / "baseline_log.md"
    names = ticker_names(_BASELINE_CALLS)
    shutil.copy(Path(root) / "data" / "reflections" / "decision_log.md", log)
    return {
        "get_past_context": _median_call(lambda name: context_by_parsing(log, name), names),
        "store_decision": _median_call(
            lambda name: store_by_scanning(log, name, "2025-01-02", LONG_THESIS), names
        ),
    }


if __name__ == "__main__":
    _, name, *arguments = sys.argv
    print(json.dumps(globals()[name](*arguments)))
