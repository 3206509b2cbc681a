"""Generates the data, measures us and the baselines side by side, and prints a markdown table."""

import argparse
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.report import print_report

Figures = dict[str, float]
_HERE = Path(__file__).parent


def measure(*command: object) -> Figures:
    """The figures that a process prints, with its wall time and its peak memory."""
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, cwd=_HERE.parent)
    output = process.stdout.read() if process.stdout else b""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(map(str, command))}")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return {
        "seconds": time.perf_counter() - started,
        "megabytes": megabytes,
        **json.loads(output.splitlines()[-1]),
    }


def case(name: str, *arguments: object) -> Figures:
    print(f"  {name}", file=sys.stderr)
    return measure(sys.executable, "-m", "benchmarks.cases", name, *arguments)


def run(folder: Path, picks: int, tickers: int, repeats: int) -> dict[str, Figures]:
    def median(work: Callable[[], Figures]) -> Figures:
        return sorted((work() for _ in range(repeats)), key=lambda figures: figures["seconds"])[repeats // 2]

    def new(name: str, copy_of: str | None = None) -> Path:
        shutil.rmtree(folder / name, ignore_errors=True)
        shutil.copytree(folder / (copy_of or "empty"), folder / name)
        return folder / name

    def recent() -> Figures:
        case("steps", new("recent", "large"))  # a copy's files are new to it, so this one is not measured
        return case("steps", folder / "recent", folder / "recent.parquet")

    case("generate", folder, picks, tickers)
    large, prices, out = folder / "large.parquet", folder / "prices.parquet", folder / "out.parquet"
    results = {"alphalens": median(lambda: case("alphalens", large, prices, out))}
    results["duckdb"] = median(lambda: case("duckdb", large, prices, out))
    case("steps", folder / "five_days", large)
    results["returns"] = median(lambda: case("returns", folder / "five_days"))
    results["agreement"] = case("agreement", folder / "five_days", out)
    results["command"] = median(lambda: case("command", new("large"), large))
    results["tenth"] = median(lambda: case("command", new("tenth"), folder / "tenth.parquet"))
    results["steps"] = median(lambda: case("steps", new("large"), large))
    results["recent"] = median(recent)
    results["weeks"] = median(lambda: case("weeks", new("weeks", "large")))
    results["weeks_command"] = median(lambda: case("weeks_command", new("weeks", "large")))
    results["large_calls"] = case("calls", folder / "large", tickers)
    case("steps", new("long"), folder / "long.parquet")
    results["long_calls"] = case("calls", folder / "long", tickers)
    case("steps", folder / "log")
    results["whole_log"] = case("whole_log_calls", folder / "log")
    results["log_calls"] = case("calls", folder / "log", min(tickers, 300))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picks", type=int, default=1_000_000)
    parser.add_argument("--tickers", type=int, default=3000)
    parser.add_argument("--repeats", type=int, default=3, help="the median run is reported")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="reflection-benchmark-") as folder:
        results = run(Path(folder), options.picks, options.tickers, options.repeats)
    print(
        f"{options.picks:,} picks, {options.tickers:,} tickers; "
        f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n"
    )
    print_report(results)


if __name__ == "__main__":
    main()
