"""Runs what is measured in processes of its own."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

Figures = dict[str, float]
_REPOSITORY = Path(__file__).parent.parent
_RSS_PER_MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10


def python(*arguments: object, prints_figures: bool = False) -> Figures:
    """A process's wall time and peak memory. Figures that it prints as its last line win over those."""
    command = [sys.executable, *map(str, arguments)]
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, cwd=_REPOSITORY)
    output = process.stdout.read() if process.stdout else b""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(command)}")
    figures = {"seconds": time.perf_counter() - started, "megabytes": usage.ru_maxrss / _RSS_PER_MEGABYTE}
    return figures | json.loads(output.splitlines()[-1]) if prints_figures else figures


def case(name: str, *arguments: object) -> Figures:
    """Runs the function of that name in `benchmarks.cases`."""
    print(f"  {name}", file=sys.stderr)
    return python("-m", "benchmarks.cases", name, *arguments, prints_figures=True)


def median_run(work: Callable[[], Figures], repeats: int) -> Figures:
    runs = sorted((work() for _ in range(repeats)), key=lambda figures: figures["seconds"])
    return runs[repeats // 2]
