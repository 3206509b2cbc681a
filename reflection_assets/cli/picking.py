"""add, reflect, picks and remove."""

import math
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from reflection_assets.cli.terminal import Json, Prices, command_line, open_home, price_source, say, say_json
from reflection_assets.domain.wording import count, figures
from reflection_assets.errors import InputError


def add(
    ctx: typer.Context,
    ticker: str,
    words: Annotated[
        list[str] | None,
        typer.Argument(
            help="The rating, then the thesis. A thesis of - is read from standard input.",
            metavar="[RATING] [THESIS]",
        ),
    ] = None,
    rating: Annotated[
        str | None, typer.Option(help="Buy, Overweight, Hold, Underweight, Sell, or a broker's word.")
    ] = None,
    text: Annotated[str | None, typer.Option(help="The thesis.")] = None,
    date: Annotated[str | None, typer.Option(help="A date or a time. Default: now.")] = None,
    conviction: Annotated[str | None, typer.Option(help="Such as 8/10, 80% or 0.8.")] = None,
    source: Annotated[str, typer.Option(help="The analyst, firm or model.")] = "",
    account: Annotated[str | None, typer.Option(help="The account it is meant for.")] = None,
    entry: Annotated[float | None, typer.Option(help="The quoted entry.")] = None,
    target: Annotated[float | None, typer.Option(help="The quoted target.")] = None,
    stop: Annotated[float | None, typer.Option(help="The quoted stop.")] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Win over a stored decision with this key.")
    ] = False,
) -> None:
    """Log one decision."""
    from reflection_assets.decisions.log.format import tag
    from reflection_assets.decisions.log.logbook import Logbook
    from reflection_assets.decisions.log.rows import local_day, new_entry
    from reflection_assets.decisions.log.thesis import ThesisFields, compose_thesis
    from reflection_assets.domain.ratings import REVIEW, find_rating, read_conviction, read_rating
    from reflection_assets.domain.tickers import normalize_ticker
    from reflection_assets.tabular.text import decode

    home, words = open_home(ctx), list(words or [])
    if rating is None and words and read_rating(words[0]) != REVIEW:
        rating = words.pop(0)
    thesis = " ".join([*words, *([text] if text else [])])
    if thesis == "-":
        thesis = decode(sys.stdin.buffer.read()).replace("\r\n", "\n").strip()
    call = read_rating(rating) if rating else find_rating(thesis)
    if call == REVIEW:
        typed = f"{rating!r} is not a rating" if rating else "No rating was given"
        raise InputError(f"{typed}. Write Buy, Overweight, Hold, Underweight or Sell after the ticker.")
    for option, level in (("--entry", entry), ("--target", target), ("--stop", stop)):
        if level is not None and not 0 < level < math.inf:
            raise InputError(f"{option} must be a positive price, not {level:g}.")
    fields = ThesisFields(read_conviction(conviction) if conviction else None, account, entry, target, stop)
    if any(field is not None for field in fields):
        thesis = compose_thesis(normalize_ticker(ticker), call, thesis, fields)
    decision = new_entry(
        ticker, date or home.now().replace(microsecond=0), thesis, rating=rating, source=source
    )
    logbook, shown = Logbook(home), tag(decision.date, decision.ticker, decision.rating, None)
    if not date:
        decision = logbook.as_first_made(decision)
    if replace and logbook.conflicts_with(decision):
        from reflection_assets.decisions.step import replace_decision
        from reflection_assets.operations.pipeline import derive

        replace_decision(home, decision)
        derive(home, call_model=False)
        say(f"Stored {shown} in place of the earlier decision.")
    elif logbook.store(decision):
        say(f"Logged {shown} in {home.label(home.log_path)}")
        if decision.date > local_day(decision.ticker, home.now()):
            say(f"Warning: {decision.date} lies in the future.", "yellow", to_stderr=True)
    else:
        say(f"{decision.decision_id} is already stored, and stays as it is.")


def reflect(
    ctx: typer.Context,
    ticker: str,
    date: Annotated[str | None, typer.Option(help="Only the decisions of this date.")] = None,
    prices: Prices = None,
    upgrade: Annotated[
        bool, typer.Option("--upgrade", help="Have Claude redo rule-based reflections.")
    ] = False,
    json: Json = False,
) -> None:
    """Resolve a ticker's pending decisions, and print their reflections."""
    from reflection_assets.api.log import resolve_entries
    from reflection_assets.decisions.lookup import scope_of
    from reflection_assets.operations.status import pending_of, stored_in

    home = open_home(ctx, prices=price_source(prices))
    resolved = resolve_entries(home, ticker, date, upgrade=upgrade)
    if json:
        return say_json(resolved)
    for entry in resolved:
        status = figures(entry["raw_return"], entry["alpha"])
        say(
            "[{date} | {ticker} | {rating} | {} | {holding_days}d] {source}".format(status, **entry).strip(),
            "bold",
        )
        say(f"{entry['reflection']}\n")
    scope = scope_of([ticker], date, date)
    pending = pending_of(home, scope)
    if not resolved and not pending:
        name, dated = scope.tickers[0], f" dated {date}" if date else ""
        if stored_in(home, scope):
            return say(f"No decision on {name}{dated} is pending. `context {name}` shows the reflections.")
        return say(f"No decision on {name}{dated} is stored.")
    say(f"Resolved {count(len(resolved), 'decision')}; {len(pending):,} pending.")
    for key, reason in list(pending.items())[-10:]:
        say(f"  {key}: {reason}")
    return None


def picks(
    ctx: typer.Context,
    query: Annotated[str, typer.Argument(help='A request that names tickers, such as "NVDA or AMD?".')],
    debate: Annotated[int, typer.Option(help="Rounds of bull against bear before the decision.")] = 0,
    reflect: Annotated[bool, typer.Option("--reflect", help="Log each pick as pending.")] = False,
    json: Json = False,
) -> None:
    """Have Claude rate tickers, with their past analyses and the lessons. Places no orders."""
    from reflection_assets.picker.picks import make_picks

    made = make_picks(open_home(ctx), query, debate=debate, reflect=reflect)
    if json:
        return say_json([vars(pick) for pick in made])
    for pick in made:
        say(
            f"{pick.ticker}, {pick.date}: {pick.rating}" + (" (logged as pending)" if pick.logged else ""),
            "bold",
        )
        say(f"\n{pick.text}\n")
    return None


def remove(
    ctx: typer.Context,
    ticker: Annotated[str | None, typer.Argument(help="Remove this ticker's decisions.")] = None,
    date: Annotated[str | None, typer.Option(help="Only those of this date.")] = None,
    source: Annotated[
        str | None, typer.Option(help='Only those of this source; "" for those with none.')
    ] = None,
    file: Annotated[Path | None, typer.Option(help="Remove everything that came from this file.")] = None,
) -> None:
    """Undo an import or a pick. What is removed is saved, and can be imported again."""
    from reflection_assets.decisions.lookup import scope_of
    from reflection_assets.operations.removal import remove_import, remove_picks

    home, by_key = open_home(ctx), bool(ticker or date or source)
    if by_key == bool(file):
        raise InputError("Say what to remove: either a ticker, --date or --source, or else --file.")
    removed = (
        remove_import(home, file)
        if file
        else remove_picks(home, scope_of([ticker] if ticker else [], date, date), source)
    )
    say(f"Removed {count(removed.decisions, 'decision')}. To undo that:")
    say(f"  {command_line(ctx)} run {shlex.quote(str(removed.saved_in))}")
