"""Prints the summaries of a run, of a dry run and of a home's status."""

from collections import Counter
from typing import TYPE_CHECKING, Any

from reflection_assets.cli.terminal import say, shortest
from reflection_assets.domain.wording import amounts, count

if TYPE_CHECKING:
    from reflection_assets.findings.past_searches import LastSearch
    from reflection_assets.home import Home

_FINDINGS_SHOWN = 5
_COLUMNS_SHOWN = 30

Summaries = dict[str, dict[str, Any]]


def show_run(home: "Home", assets: Summaries, warnings: dict[str, str]) -> None:
    """Print a line for each kind of result of a run, and then the checks that failed."""
    from reflection_assets.outcomes.returns.progress import returns_progress
    from reflection_assets.outcomes.rewind import rewind_notice
    from reflection_assets.pipeline.checks import statement_lines
    from reflection_assets.reports.site.inputs import index_page
    from reflection_assets.reports.weeks import REPORT_FOLDER, last_finished_week

    say()
    memory = assets["memory_evaluations"]
    if memory["calls"]:
        _line("Heeding", memory["heeding"])
    _show_measured(assets, returns_progress(home).pending)
    written = assets["reflections"]
    calls = written["calls"]
    paid = f", {count(calls, 'model call')} for ${written['cost_usd']:.4f}" if calls else ""
    waiting = f"; {written['waiting']:,} waiting (see `status`)" if written["waiting"] else ""
    _line("Reflections", f"{written['rows']:,} ({written['written']:,} new{paid}){waiting}")
    lessons = "{active:,} active: {positive:,} from wins, {negative:,} from losses"
    _line("Lessons", lessons.format(**assets["lessons"]))
    scores = assets["scorecards"]
    if "hit_rate" in scores:
        _show_scores(home, scores)
        if assets["lessons"]["give_orders"]:
            _line("Memory", memory["finding"])
    for line in statement_lines(home):
        _line("Statement", line)
    last_week = str(last_finished_week(home))
    pages = [page for page in home.path(REPORT_FOLDER).glob("*.html") if page.stem <= last_week]
    if pages:
        _line("Report", shortest(max(pages)))
    _line("Site", shortest(index_page(home)))
    for message in filter(None, [*warnings.values(), rewind_notice(home)]):
        say(f"Warning: {message}", "yellow")


def show_diagnosis(assets: Summaries) -> None:
    """Print where the result came from, and the few points of the diagnosis that matter most."""
    if told := assets["diagnoses"]["told"]:
        say("\nWhere the money went; `diagnose` says more", "bold")
        for text in told:
            say(f"- {text}")


def show_findings(home: "Home") -> None:
    """Print the costliest findings that stand, or the reason why there is none."""
    from reflection_assets.domain.clock import NEVER
    from reflection_assets.findings.past_searches import Searches
    from reflection_assets.storage.schemas.findings import FINDINGS

    standing = [row for row in home.warehouse.table(FINDINGS).read().to_pylist() if not row["retired_on"]]
    search = Searches(home).last(NEVER)
    say()
    if standing:
        more = f"; `findings` lists all {len(standing)}" if standing[_FINDINGS_SHOWN:] else ""
        say(f"Findings, the costliest first{more}", "bold")
        for finding in standing[:_FINDINGS_SHOWN]:
            say("- {text} ({finding_id})".format(**finding))
    elif search.withheld:
        _line("Findings", "none stands")
    elif search.rules_tested:
        _line("Findings", f"nothing stands out from chance, of {count(search.rules_tested, 'rule')} tested")
    else:
        _line("Findings", f"none yet: {search.why_untested}")
    show_left_out(search)


def show_left_out(search: "LastSearch") -> None:
    """Print the rules that the last search withheld, and the columns that it set aside."""
    for sentence in search.withheld:
        say(sentence, "yellow")
    reasons = search.set_aside
    for reason in dict.fromkeys(reasons.values()):
        columns = [column for column in reasons if reasons[column] == reason]
        more = f" and {len(columns) - _COLUMNS_SHOWN} more" if columns[_COLUMNS_SHOWN:] else ""
        say(f"Set aside, as {reason}: {', '.join(columns[:_COLUMNS_SHOWN])}{more}.", "dim")


def show_dry_run(home: "Home", summaries: Summaries) -> None:
    """Print what a run would store, and what its reflections would cost."""
    from reflection_assets.llm.provider import model_available, why_no_model

    say("\nA dry run: nothing was changed or paid for. A run would give:", "bold")
    _show_measured(summaries, Counter())
    estimate = summaries["estimate"]
    calls = count(estimate["calls"], "call")
    cost = f"{calls} to {home.settings.llm.model}, for about ${estimate['cost_usd']:.4f}"
    batch = " by batch" if estimate["by_batch"] else ""
    left = estimate["budget_left_usd"]
    short = ", so the oldest would wait" if estimate["cost_usd"] > left else ""
    if estimate["calls"] or model_available(home):
        _line("Reflections", f"{cost}{batch}; ${left:.2f} of today's budget is left{short}")
    else:
        _line("Reflections", f"0 calls, for $0: they are written by rule, as {why_no_model(home)}")


def show_status(status: dict[str, Any]) -> None:
    """Print a home's totals, and then whatever waits, with its cause."""
    from reflection_assets.decisions.rejections import describe

    _line("Home", status["home"])
    if status["notice"]:
        say(status["notice"], "yellow")
    _line("Decisions", "{decisions:,}: {resolved:,} resolved, {pending:,} pending".format(**status))
    spent = "spent ${spent_today_usd:.2f} today, ${spent_total_usd:.2f} in all".format(**status)
    _line("Reflections", f"{status['reflections']:,}; {spent}")
    _line("Lessons", f"{status['active_lessons']:,} active")
    for group in status["pending_by_reason"]:
        say("\n{count:,} pending, {reason}: {advice}".format(**group), "bold")
        for example in group["examples"]:
            say("  {decision_id}: {detail}".format(**example))
    for reason, number in Counter(status["reflections_waiting"].values()).items():
        say(f"\n{count(number, 'reflection')} waiting: {reason}", "bold")
    if status["rejected"]:
        say(f"\n{count(status['rejected'], 'row')} kept aside in data/warehouse/rejected_rows", "bold")
        for row in status["rejected_examples"]:
            say(f"  {describe(row)}")
    if status["inbox_waiting"]:
        say(f"\nIn the inbox for the next run: {', '.join(status['inbox_waiting'])}", "bold")


def _show_measured(assets: Summaries, pending: Counter[str]) -> None:
    """Print the counts of decisions and returns. `pending` counts the waiting picks by their reason."""
    read = (
        "{rows:,} (read {read:,}: {stored:,} stored, {already_known:,} already known, {rejected:,} rejected)"
    )
    _line("Decisions", read.format(**assets["decision_entries"]))
    returns = "{resolved:,} resolved, {pending:,} pending".format(**assets["realized_returns"])
    reasons = ", ".join(f"{number:,} {reason}" for reason, number in pending.most_common())
    _line("Returns", f"{returns} ({reasons})" if reasons else returns)


def _show_scores(home: "Home", scores: dict[str, Any]) -> None:
    """Print the hit rate and, where there are trades, their P&L."""
    win_measure = home.settings.review_agent.win_measure
    pnl = {one["currency"]: one["amount"] for one in scores.get("pnl", [])}
    has_alpha = "mean_signed_alpha" in scores
    measure = "P&L" if pnl else win_measure if has_alpha else "return"
    figures = ["{hit_rate:.1%} of {scored:,} long and short calls".format(**scores) + f", by {measure}"]
    if has_alpha:
        of_some = " where there is one" if pnl else ""
        figures.append(f"mean signed alpha {scores['mean_signed_alpha']:+.2%}{of_some}")
    _line("Hit rate", "; ".join([*figures, f"{scores['pending']:,} pending"]))
    if pnl:
        _line("P&L", f"{amounts(pnl)}, {scores['fees']}")


def _line(label: str, text: str) -> None:
    """Print one line of a summary, with its label in a column of its own."""
    say(f"{label:<12} {text}")
