"""The commands that say where the money went: `diagnose`, `what-if` and `compare`."""

from dataclasses import asdict
from itertools import groupby
from typing import Annotated, Any

from typer import Argument, Option

from reflection_assets.cli.options import AsOf, Json, open_to_read
from reflection_assets.cli.terminal import exit_with_json, say

OneSource = Annotated[str | None, Option("--source", help="Only this source's calls.", metavar="NAME")]
OneAccount = Annotated[str | None, Option("--account", help="Only this account's calls.", metavar="NAME")]
_STYLES = {"helps": "bold green", "hurts": "bold red"}
_PICKERS_SHOWN = 20


def diagnose(
    source: OneSource = None, account: OneAccount = None, as_of: AsOf = None, json: Json = False
) -> None:
    """Say where the money went, the costliest point first."""
    from reflection_assets.api.review_agent import ReviewAgent

    rows = ReviewAgent(open_to_read()).diagnose(source=source, account=account, as_of=as_of)
    if json:
        exit_with_json(rows)
    together, *pickers = (list(own) for _, own in groupby(rows, lambda row: (row["source"], row["account"])))
    _show_points(together)
    if len(pickers) > 1:
        _show_pickers(pickers)


def _show_points(rows: list[dict[str, Any]]) -> None:
    """Print the bridge and the points that are worth telling, and then the others in brief."""
    (bridge,) = (row for row in rows if row["name"] == "bridge")
    if all(row["lacks"] == bridge["lacks"] for row in rows):
        say(f"There is no diagnosis yet. It needs {bridge['lacks']} that a run has measured.")
        return
    say(f"{bridge['headline']}.", "bold")
    say(bridge["detail"])
    others = [row for row in rows if row is not bridge]
    for row in others:
        if row["shown"]:
            say(f"\n- {row['text']}")
    sections = {
        "Nothing to act on in these:": [
            row["headline"] for row in others if not row["shown"] and not row["lacks"]
        ],
        "These cannot be told:": [f"{row['name']} needs {row['lacks']}" for row in others if row["lacks"]],
    }
    for heading, lines in sections.items():
        if lines:
            say(f"\n{heading}", "dim")
            for line in lines:
                say(f"- {line}.", "dim")


def _show_pickers(pickers: list[list[dict[str, Any]]]) -> None:
    """Print a line for each of the pickers with the most calls, with what is proven of it."""
    from reflection_assets.diagnosis.catalog import picker_name, stands_out

    bridges = [(next(row for row in rows if row["name"] == "bridge"), rows) for rows in pickers]
    bridges.sort(key=lambda entry: -entry[0]["calls"])
    most = f"The {_PICKERS_SHOWN} with the most calls" if bridges[_PICKERS_SHOWN:] else "Each picker"
    say(f"\n{most}. --source and --account show one in full.", "bold")
    for bridge, rows in bridges[:_PICKERS_SHOWN]:
        sentences = [bridge["headline"], *(row["headline"] for row in rows if stands_out(row))]
        told = f"It needs {bridge['lacks']}" if bridge["lacks"] else ". ".join(sentences)
        say(f"- {picker_name(bridge)}: {told}.")


def what_if(
    stop: Annotated[str | None, Option(help="Close at this loss, such as 5%.", metavar="MOVE")] = None,
    take_profit: Annotated[
        str | None, Option(help="Close at this gain, such as 10%.", metavar="MOVE")
    ] = None,
    max_days: Annotated[str | None, Option(help="Close after so many trading days.", metavar="N")] = None,
    equal_size: Annotated[bool, Option("--equal-size", help="Put the same amount on every trade.")] = False,
    daily_loss: Annotated[
        str | None, Option(help="Open nothing more on a day that has lost this much.", metavar="AMOUNT")
    ] = None,
    skip: Annotated[
        str | None, Option(help='Skip the calls that meet it, as in "setup = fade".', metavar="CONDITION")
    ] = None,
    source: OneSource = None,
    account: OneAccount = None,
    as_of: AsOf = None,
    json: Json = False,
) -> None:
    """Say what your record would have been under one rule."""
    from reflection_assets.api import diagnosis
    from reflection_assets.diagnosis.own_rule import OwnRule

    rule = OwnRule(stop, take_profit, max_days, equal_size, daily_loss, skip)
    result = diagnosis.what_if(open_to_read(), rule, source, account, as_of)
    if json:
        exit_with_json(asdict(result))
    say(f"Verdict: {result.verdict}", _STYLES.get(result.verdict, "bold"))
    say(result.text)
    if result.verdict == "helps":
        say("Of many rules that you try, about one in forty seems to help by luck alone.", "dim")


def compare(
    a: Annotated[str, Argument(help="A source, or a version of a prompt.")],
    b: Annotated[str, Argument(help="The one to set it against.")],
    by: Annotated[
        str | None, Option(help="source or prompt_version. Default: whichever has both.", metavar="COLUMN")
    ] = None,
    as_of: AsOf = None,
    json: Json = False,
) -> None:
    """Compare two sources or two prompts, on the opportunities that both answered."""
    from reflection_assets.api import diagnosis

    result = diagnosis.compare(open_to_read(), a, b, by, as_of)
    if json:
        exit_with_json(asdict(result))
    say(result.text)
