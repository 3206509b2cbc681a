"""Sets the figures against their targets."""

Figures = dict[str, float]
_MEMORY_TARGET_MB = 2048


def _time(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def _run(figures: Figures) -> str:
    return f"{figures['seconds']:.2f} s, {figures['megabytes']:,.0f} MB"


def _row(work: str, ours: str, baseline: str, ratio: float, most: float, also: bool = True) -> None:
    def times(value: float) -> str:
        return f"{value:.2f}×" if value > 0.1 else f"1/{1 / value:,.0f}"

    met = "yes" if ratio <= most and also else "**no**"
    print(f"| {work} | {ours} | {baseline} | {times(ratio)} | {times(most)} | {met} |")


def print_report(results: dict[str, Figures]) -> None:
    def runs(work: str, ours: str, label: str, baseline: str, most: float, also: bool = True) -> None:
        ratio = results[ours]["seconds"] / results[baseline]["seconds"]
        _row(work, _run(results[ours]), f"{label}: {_run(results[baseline])}", ratio, most, also)

    def call(work: str, ours: float, label: str, baseline: float, most: float) -> None:
        _row(work, _time(ours), f"{label}: {_time(baseline)}", ours / baseline, most)

    print("| Work | Ours | Baseline | Ratio | Target, at most | Met |\n|---|---|---|---|---|---|")
    runs("Five-session return and alpha", "returns", "DuckDB `ASOF JOIN`", "duckdb", 1)
    runs("The same", "returns", "alphalens-reloaded", "alphalens", 1)
    fits = results["command"]["megabytes"] <= _MEMORY_TARGET_MB
    runs("The command, from import through `lessons`, in 2 GB", "command", "DuckDB", "duckdb", 30, fits)
    runs("The same", "command", "a tenth of the picks", "tenth", 11)
    runs("100 recent picks, without start-up", "recent", "the backfill", "steps", 0.2)
    runs("Ten years of weekly reports and evaluations, without start-up", "weeks", "the backfill", "steps", 1)
    runs("The same as a Dagster run", "weeks_command", "the command", "command", 1)
    log, whole, large = results["log_calls"], results["whole_log"], results["large_calls"]
    context = "get_past_context"
    call(f"`{context}`, 10,000 entries of 1.6 KB", log[context], "parsing the log", whole[context], 0.01)
    call("The same, all picks at 1.6 KB", results["long_calls"][context], "at 10,000", log[context], 3)
    call(
        "`store_decision`, 10,000 entries",
        log["store_decision"],
        "scanning the log",
        whole["store_decision"],
        0.05,
    )
    for name in ("get_similar_lessons", "record_close"):
        call(f"`{name}`, large home", large[name], f"`{context}`", large[context], 5)
    agreement = results["agreement"]
    print(
        f"\n{agreement['compared']:,.0f} returns and alphas differ from DuckDB's "
        f"by at most {agreement['difference']:.1g}."
    )
