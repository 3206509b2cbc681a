"""Generates the data, measures us and the baselines side by side, and prints a markdown table."""

import argparse
import itertools
import os
import platform
import shutil
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import report
from benchmarks.data import REPLAY_TICKERS
from benchmarks.processes import Figures, case, median_run, python


def measure_small(folder: Path, repeats: int) -> dict[str, Figures]:
    """The real command in the demo's home, where start-up is most of the cost."""
    command = partial(python, "-m", "reflection_assets", "--home", folder / "demo")
    numbers = itertools.count()

    def run_after_a_pick() -> Figures:
        # Its window closed with the demo's last session, so it resolves at once.
        command("add", "GE", "Buy", "--date", "2021-12-10", "--source", f"Newcomer {next(numbers)}")
        return command("run")

    command("demo")
    return {
        "import_dagster": median_run(lambda: python("-c", "import dagster"), repeats),
        "nothing_to_do": median_run(lambda: command("run"), repeats),
        "one_more_pick": median_run(run_after_a_pick, repeats),
    }


def measure_large(folder: Path, picks: int, tickers: int, repeats: int) -> dict[str, Figures]:
    """Generated homes. The order matters: later cases use the homes that earlier ones filled."""
    median = partial(median_run, repeats=repeats)

    def new_home(name: str, copy_of: str = "empty") -> Path:
        shutil.rmtree(folder / name, ignore_errors=True)
        return shutil.copytree(folder / copy_of, folder / name)

    def recent_picks() -> Figures:
        home = new_home("recent", copy_of="large")
        case("steps", home)  # a copy's files are new to it, so this one is not measured
        return case("steps", home, folder / "recent.parquet")

    case("generate", folder, picks, tickers)
    large = folder / "large.parquet"
    prices = folder / "prices.parquet"
    theirs = folder / "out.parquet"
    results = {"alphalens": median(lambda: case("alphalens", large, prices, theirs))}
    results["duckdb"] = median(lambda: case("duckdb", large, prices, theirs))
    case("steps", folder / "five_days", large)
    results["returns"] = median(lambda: case("returns", folder / "five_days"))
    results["agreement"] = case("agreement", folder / "five_days", theirs)
    results["command"] = median(lambda: case("command", new_home("large"), large))
    results["tenth"] = median(lambda: case("command", new_home("tenth"), folder / "tenth.parquet"))
    results["steps"] = median(lambda: case("steps", new_home("large"), large))
    results["recent"] = median(recent_picks)
    results["weeks"] = median(lambda: case("weeks", new_home("weeks", copy_of="large")))
    results["weeks_command"] = median(lambda: case("weeks_command", new_home("weeks", copy_of="large")))
    few_fills = folder / "few_fills.parquet"
    results["pyfolio"] = median(lambda: case("pyfolio", few_fills))
    results["few_fills"] = median(lambda: case("ledger", new_home("ledger", "no_fills"), few_fills))
    all_fills = folder / "fills.parquet"
    results["fills"] = median(lambda: case("ledger", new_home("ledger", "no_fills"), all_fills))

    case("what_if_home", folder / "trades", picks // 10)
    results["what_ifs"] = median(lambda: case("what_ifs", folder / "trades"))
    results["what_ifs_by_loop"] = median(lambda: case("what_ifs_by_loop", picks // 10))

    case("steps", new_home("journal"), folder / "journal.parquet")
    results["sliceline"] = median(lambda: case("sliceline", folder / "journal.parquet"))
    results["search"] = median(lambda: case("search", folder / "journal"))
    results["checks"] = case("checks", folder / "journal")
    results["narrow"] = median(lambda: case("steps", new_home("columns"), folder / "narrow.parquet"))
    results["wide"] = median(lambda: case("steps", new_home("columns"), folder / "wide.parquet"))

    replayed = folder / "replayed.parquet"
    results["replay"] = median(
        lambda: case("replay", new_home("replay", "unreplayed"), REPLAY_TICKERS, replayed)
    )
    results["replayed"] = median(lambda: case("steps", new_home("replay", "unreplayed"), replayed))

    results["large_calls"] = case("calls", folder / "large", tickers)
    case("steps", new_home("long"), folder / "long.parquet")
    results["long_calls"] = case("calls", folder / "long", tickers)
    case("steps", folder / "log")
    results["whole_log"] = case("whole_log_calls", folder / "log")
    results["log_calls"] = case("calls", folder / "log", min(tickers, 300))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["small", "large", "deployment"], help="one of the three groups")
    parser.add_argument("--picks", type=int, default=1_000_000)
    parser.add_argument("--tickers", type=int, default=3000)
    parser.add_argument("--repeats", type=int, default=3, help="the median run is reported")
    options = parser.parse_args()
    setting = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    python("-m", "compileall", "-q", "reflection_assets")  # as installing does, and has done for Dagster
    rows = []
    notes = []
    with tempfile.TemporaryDirectory(prefix="reflection-benchmark-") as folder:
        if options.only in (None, "small"):
            rows += report.small_rows(measure_small(Path(folder), options.repeats))
        if options.only in (None, "large"):
            results = measure_large(Path(folder), options.picks, options.tickers, options.repeats)
            setting = f"{options.picks:,} picks, {options.tickers:,} tickers; {setting}"
            rows += report.run_rows(results) + report.call_rows(results)
            notes.append(report.agreement_note(results["agreement"]))
        if options.only in (None, "deployment"):
            from benchmarks.deployment import measure_deployment

            notes.append(measure_deployment(Path(folder), options.picks, options.tickers, options.repeats))
    print(setting, *([report.table(rows)] if rows else []), *notes, sep="\n\n")


if __name__ == "__main__":
    main()
