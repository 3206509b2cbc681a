"""The commands to use before the next call: `findings` and `check`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument

from reflection_assets.cli.decisions import Conviction, Fields, Size, Source, read_fields, read_thesis_words
from reflection_assets.cli.options import AsOf, Json, open_to_read
from reflection_assets.cli.summaries import show_left_out
from reflection_assets.cli.terminal import exit_with_json, say, show_check
from reflection_assets.domain.wording import count, money, percent
from reflection_assets.errors import InputError

if TYPE_CHECKING:
    from reflection_assets.findings.history import Finding
    from reflection_assets.home import Home

_CALLS_SHOWN = 10


def findings(
    finding_id: Annotated[str | None, Argument(help="Explain this one, with the calls behind it.")] = None,
    as_of: AsOf = None,
    json: Json = False,
) -> None:
    """List what keeps going wrong, or right, beyond chance."""
    from reflection_assets.domain.clock import seconds
    from reflection_assets.findings.history import FindingHistory
    from reflection_assets.findings.past_searches import Searches
    from reflection_assets.memory.check import finding_line

    home = open_to_read(as_of)
    now = seconds(home.now())
    found = FindingHistory.read(home).at(now)
    if finding_id:
        wanted = "F-" + finding_id.strip().lower().removeprefix("f-")
        finding = next((one for one in found if one.finding_id == wanted), None)
        if finding is None:
            raise InputError(f"There is no finding {finding_id}. `reflection-assets findings` lists them.")
        _explain(home, finding, json)
        return
    if json:
        exit_with_json([finding.row() for finding in found])
    search = Searches(home).last(now)
    if all(finding.retired_on for finding in found):
        say(search.why_none)
    for finding in found:
        say(finding_line(finding), "dim" if finding.retired_on else "")
    if search.rules_tested:
        tested = f"{count(search.rules_tested, 'rule')} on {count(search.calls, 'call')}"
        say(f"\nThe last search tested {tested}.", "dim")
    show_left_out(search)


def _explain(home: "Home", finding: "Finding", json: bool) -> None:
    """Print a finding with its conditions, its p-value and the last calls under it."""
    from reflection_assets.api.review_agent import calls_under

    calls = calls_under(home, finding)
    if json:
        exit_with_json({"finding": finding.row(), "decisions": calls})
    say(finding.text, "bold")
    conditions = ["{feature} {operator} {value}".format(**one) for one in finding.conditions]
    say(f"\nIt holds for {finding.side or 'long and short'} calls where {' and '.join(conditions)}.")
    say(f"Luck makes some rule stand out this much in at most {finding.p_value:.1%} of searches.")
    say(f"\nThe last {min(_CALLS_SHOWN, len(calls))} of {count(len(calls), 'call')} under it:")
    say(f"{'closed':<11} {'result':<7} {'move':>7} {'P&L':>16}  decision", "bold")
    for call in calls[-_CALLS_SHOWN:]:
        pnl = "" if call["pnl"] is None else money(call["pnl"], call["currency"])
        result = f"{'won' if call['won'] else 'lost':<7} {percent(call['raw_return']):>7} {pnl:>16}"
        say(f"{call['known_at']:%Y-%m-%d}  {result}  {call['decision_id']}")


def check(
    ticker: str,
    rating: str,
    thesis: Annotated[list[str] | None, Argument(help="A thesis of - is read from standard input.")] = None,
    as_of: AsOf = None,
    source: Source = "",
    conviction: Conviction = None,
    size: Size = None,
    field: Fields = None,
    json: Json = False,
) -> None:
    """Ask whether to make a call. Stores nothing."""
    from reflection_assets.api.review_agent import ReviewAgent

    fields = read_fields(field)
    agent = ReviewAgent(open_to_read())
    text = read_thesis_words(thesis or [])
    result = agent.check(
        ticker, rating, text, as_of=as_of, source=source, conviction=conviction, size=size, fields=fields
    )
    if json:
        exit_with_json(result.row())
    show_check(result)
