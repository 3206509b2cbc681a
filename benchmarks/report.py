"""Sets the figures against their targets."""

from dataclasses import dataclass

from benchmarks.processes import Figures

Results = dict[str, Figures]
_MEMORY_TARGET_MB = 2048


@dataclass(frozen=True)
class Row:
    """Our figures beside a baseline's. Figures of a whole run also hold its `megabytes`."""

    work: str
    ours: Figures
    against: str
    baseline: Figures
    at_most: float  # times the baseline's time
    at_most_megabytes: float = float("inf")


def small_rows(results: Results) -> list[Row]:
    """Runs in the demo's home."""
    baseline = ("`import dagster`", results["import_dagster"])
    return [
        Row("`run` in the demo's home, with nothing to do", results["nothing_to_do"], *baseline, at_most=3),
        Row("The same after one more pick", results["one_more_pick"], *baseline, at_most=5),
    ]


def run_rows(results: Results) -> list[Row]:
    """Runs in the large home."""
    returns = results["returns"]
    command = results["command"]
    backfill = ("the backfill", results["steps"])
    return [
        Row("Five-session return and alpha", returns, "DuckDB `ASOF JOIN`", results["duckdb"], at_most=1),
        Row("The same", returns, "alphalens-reloaded", results["alphalens"], at_most=1),
        Row(
            "The command, from import through `findings`, `diagnoses`, `leaderboards` and `site`, in 2 GB",
            command,
            "DuckDB",
            results["duckdb"],
            at_most=15,
            at_most_megabytes=_MEMORY_TARGET_MB,
        ),
        Row("The same", command, "a tenth of the picks", results["tenth"], at_most=11),
        Row("100 recent picks, without start-up", results["recent"], *backfill, at_most=0.2),
        Row(
            "Ten years of weekly reports and evaluations, without start-up",
            results["weeks"],
            *backfill,
            at_most=1,
        ),
        Row("The same as a Dagster run", results["weeks_command"], "the command", command, at_most=1),
        Row(
            "100,000 fills into stored trades",
            results["few_fills"],
            "pyfolio",
            results["pyfolio"],
            at_most=0.1,
        ),
        Row(
            "A million fills, in 2 GB",
            results["fills"],
            "100,000 fills",
            results["few_fills"],
            at_most=11,
            at_most_megabytes=_MEMORY_TARGET_MB,
        ),
        Row(
            "All what-ifs over 100,000 trades",
            results["what_ifs"],
            "a plain loop",
            results["what_ifs_by_loop"],
            at_most=1 / 20,
        ),
        Row(
            "One corrected search, 27,000 calls and 12 columns",
            results["search"],
            "SliceLine",
            results["sliceline"],
            at_most=1,
        ),
        Row(
            "A replay of 3,000 opportunities",
            results["replay"],
            "their backfill",
            results["replayed"],
            at_most=10,
        ),
        Row(
            "A backfill of 5,000 trades with 500 columns, in 2 GB",
            results["wide"],
            "12 columns",
            results["narrow"],
            at_most=500 / 12,
            at_most_megabytes=_MEMORY_TARGET_MB,
        ),
    ]


def call_rows(results: Results) -> list[Row]:
    """Single calls of the Python API."""

    def call(name: str, of: str) -> Figures:
        return {"seconds": results[of][name]}

    context = call("get_past_context", of="log_calls")
    parsing = ("parsing the log", call("get_past_context", of="whole_log"))
    scanning = ("scanning the log", call("store_decision", of="whole_log"))
    large_context = ("`get_past_context`", call("get_past_context", of="large_calls"))
    long_context = call("get_past_context", of="long_calls")
    store = call("store_decision", of="log_calls")
    return [
        Row("`get_past_context`, 10,000 entries of 1.6 KB", context, *parsing, at_most=0.01),
        Row("The same, all picks at 1.6 KB", long_context, "at 10,000", context, at_most=3),
        Row("`store_decision`, 10,000 entries", store, *scanning, at_most=0.05),
        Row(
            "`check`, 27,000 trades",
            call("check", of="checks"),
            "`get_past_context`",
            call("get_past_context", of="checks"),
            at_most=20,
        ),
        *(
            Row(f"`{name}`, large home", call(name, of="large_calls"), *large_context, at_most=5)
            for name in ("get_similar_lessons", "record_close")
        ),
    ]


def table(rows: list[Row]) -> str:
    """The rows as markdown, each with whether it meets its target."""
    lines = ["| Work | Ours | Baseline | Ratio | Target, at most | Met |", "|---|---|---|---|---|---|"]
    for row in rows:
        ratio = row.ours["seconds"] / row.baseline["seconds"]
        is_met = ratio <= row.at_most and row.ours.get("megabytes", 0) <= row.at_most_megabytes
        cells = [
            row.work,
            _cost(row.ours),
            f"{row.against}: {_cost(row.baseline)}",
            _times(ratio),
            _times(row.at_most),
            "yes" if is_met else "**no**",
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def agreement_note(agreement: Figures) -> str:
    return "{compared:,.0f} returns and alphas differ from DuckDB's by at most {difference:.1g}.".format(
        **agreement
    )


def _cost(figures: Figures) -> str:
    seconds = figures["seconds"]
    if "megabytes" in figures:
        return f"{seconds:.2f} s, {figures['megabytes']:,.0f} MB"
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def _times(ratio: float) -> str:
    return f"{ratio:.2f}×" if ratio > 0.1 else f"1/{1 / ratio:,.0f}"
