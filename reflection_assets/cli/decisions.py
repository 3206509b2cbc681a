"""The commands that log, resolve and remove decisions: `add`, `close`, `reflect`, `picks` and `remove`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from reflection_assets.cli.options import (
    Json,
    Prices,
    Upgrade,
    command_line,
    home_option,
    open_home,
    open_to_write,
)
from reflection_assets.cli.terminal import exit_with_json, say, show_check, warn
from reflection_assets.domain.wording import count, figures, money, percent
from reflection_assets.errors import InputError

_PENDING_SHOWN = 10
Source = Annotated[str, Option(help="The analyst, firm or model.")]
Conviction = Annotated[str | None, Option(help="Such as 8/10, 80% or 0.8.")]
TradeId = Annotated[str | None, Option(help="Your own id of the trade.")]
Size = Annotated[float | None, Option(help="The units bought or sold short.")]
Fields = Annotated[
    list[str] | None, Option(help="A column of your own. May be repeated.", metavar="NAME=VALUE")
]


def read_fields(typed: list[str] | None) -> dict[str, str]:
    """Return the user's own columns from the `--field NAME=VALUE` options."""
    fields = {}
    for pair in typed or []:
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not name or not equals:
            raise InputError(f"--field takes a name and a value, as in setup=breakout, not {pair!r}.")
        if name in fields:
            raise InputError(f"--field {name} is given twice. Write a list as {name}=one,two.")
        fields[name] = value
    return fields


def read_thesis_words(words: list[str]) -> str:
    """Join the typed words into a thesis, or read it from standard input if they are a lone `-`."""
    from reflection_assets.tabular.text import decode

    thesis = " ".join(words)
    return decode(sys.stdin.buffer.read()).replace("\r\n", "\n").strip() if thesis == "-" else thesis


def add(
    ticker: str,
    words: Annotated[
        list[str] | None,
        Argument(
            help="The rating, then the thesis. A thesis of - is read from standard input.",
            metavar="[RATING] [THESIS]",
        ),
    ] = None,
    rating: Annotated[
        str | None, Option(help="Buy, Overweight, Hold, Underweight, Sell, or a broker's word.")
    ] = None,
    text: Annotated[str | None, Option(help="The thesis.")] = None,
    date: Annotated[str | None, Option(help="A date or a time. Default: now.")] = None,
    conviction: Conviction = None,
    source: Source = "",
    account: Annotated[str | None, Option(help="The account it is meant for.")] = None,
    entry: Annotated[float | None, Option(help="The quoted entry or, with --size, the fill.")] = None,
    target: Annotated[float | None, Option(help="The quoted target.")] = None,
    stop: Annotated[float | None, Option(help="The quoted stop.")] = None,
    size: Size = None,
    trade_id: TradeId = None,
    field: Fields = None,
    replace: Annotated[bool, Option("--replace", help="Win over a stored decision with this key.")] = False,
) -> None:
    """Log one decision."""
    from reflection_assets.api.addition import add_decision, labelled_thesis
    from reflection_assets.decisions.log.format import tag
    from reflection_assets.decisions.log.rows import local_day, new_entry
    from reflection_assets.decisions.log.thesis import ThesisFields
    from reflection_assets.domain.ratings import REVIEW, read_conviction, read_rating

    home = open_home()
    words = list(words or [])
    if rating is None and words and read_rating(words[0]) != REVIEW:
        rating = words.pop(0)
    thesis = read_thesis_words([*words, text] if text else words)
    share = read_conviction(conviction) if conviction else None
    fields = read_fields(field)
    labels = ThesisFields(conviction=share, account=account, entry=entry, target=target, stop=stop)
    thesis = labelled_thesis(ticker, rating, thesis, labels)
    now = home.now().replace(microsecond=0)
    decision = new_entry(
        ticker, date or now, thesis, rating=rating, source=source, trade_id=trade_id, size=size, fields=fields
    )
    effect, check = add_decision(home, decision, fields, is_dated=bool(date), replace=replace)
    shown = tag(decision.date, decision.ticker, decision.rating, None)
    if effect == "replaced":
        say(f"Stored {shown} in place of the earlier decision.")
    elif effect == "already stored":
        say(f"{decision.decision_id} is already stored, and stays as it is.")
    else:
        say(f"Logged {shown} in {home.label(home.log_path)}")
        if decision.date > local_day(decision.ticker, now):
            warn(f"{decision.date} lies in the future.")
    if check.findings or check.untested:
        show_check(check)


def close(
    ticker: str,
    price: Annotated[float, Argument(help="The exit fill.")],
    date: Annotated[
        str | None, Option(help="The decision's date or time. Default: the ticker's open trade.")
    ] = None,
    exit_date: Annotated[str | None, Option(help="The exit's date or time. Default: now.")] = None,
    entry: Annotated[float | None, Option(help="The entry fill. Default: the stored one.")] = None,
    fees: Annotated[float | None, Option(help="Of both legs.")] = None,
    source: Annotated[str | None, Option(help="The decision's source.")] = None,
    trade_id: TradeId = None,
) -> None:
    """Record a decision's real exit, and print its result."""
    from reflection_assets.api.exits import close_as_typed

    with open_to_write() as home:
        row = close_as_typed(home, ticker, price, date, exit_date, entry, fees, source, trade_id)
    if row["reason"]:
        say("Closed {decision_id}. Its result is pending: {reason} ({detail}).".format(**row))
        return
    results = [f"the price moved {percent(row['raw_return'])}"]
    if row["pnl"] is not None:
        results.append(f"P&L {money(row['pnl'], row['currency'])}")
    if row["r_multiple"] is not None:
        results.append(f"{row['r_multiple']:+.1f}R")
    say(f"Closed {row['decision_id']}: {', '.join(results)}.")


def reflect(
    ticker: str,
    date: Annotated[str | None, Option(help="Only the decisions of this date.")] = None,
    prices: Prices = None,
    upgrade: Upgrade = False,
    json: Json = False,
) -> None:
    """Resolve a ticker's pending decisions, and print their reflections."""
    from reflection_assets.api.resolution import resolve_ticker

    with open_to_write(prices=prices) as home:
        done = resolve_ticker(home, ticker, date, upgrade=upgrade)
    asked = f"{done.ticker} dated {date}" if date else done.ticker
    if json:
        exit_with_json(done.resolved)
    if done.resolved or done.pending:
        for entry in done.resolved:
            result = f"{figures(entry['raw_return'], entry['alpha'])} | {entry['holding_days']}d"
            heading = "[{date} | {ticker} | {rating} | {result}] {source}".format(result=result, **entry)
            say(heading.strip(), "bold")
            say(f"{entry['reflection']}\n")
        say(f"Resolved {count(len(done.resolved), 'decision')}; {len(done.pending):,} pending.")
        for key, reason in list(done.pending.items())[-_PENDING_SHOWN:]:
            say(f"  {key}: {reason}")
    elif done.stored:
        say(f"No decision on {asked} is pending. `context {done.ticker}` shows the reflections.")
    else:
        say(f"No decision on {asked} is stored.")


def picks(
    query: Annotated[str, Argument(help='A request that names tickers, such as "NVDA or AMD?".')],
    debate: Annotated[int, Option(help="Rounds of bull against bear before the decision.")] = 0,
    reflect: Annotated[bool, Option("--reflect", help="Log each pick as pending.")] = False,
    json: Json = False,
) -> None:
    """Have the model rate tickers, with their past analyses and the lessons. Places no orders."""
    from reflection_assets.picker.picks import make_picks

    with open_to_write() as home:
        made = make_picks(home, query, debate=debate, reflect=reflect)
    if json:
        exit_with_json([vars(pick) for pick in made])
    for pick in made:
        logged = " (logged as pending)" if pick.logged else ""
        say(f"{pick.ticker}, {pick.date}: {pick.rating}{logged}", "bold")
        say(f"\n{pick.text}\n")


def remove(
    ticker: Annotated[str | None, Argument(help="Remove this ticker's decisions.")] = None,
    date: Annotated[str | None, Option(help="Only those of this date.")] = None,
    source: Annotated[str | None, Option(help='Only those of this source; "" for those with none.')] = None,
    file: Annotated[Path | None, Option(help="Remove everything that came from this file.")] = None,
) -> None:
    """Undo an import or a pick. What is removed is saved, and can be imported again."""
    from reflection_assets.api.removal import remove_import, remove_picks
    from reflection_assets.decisions.lookup import scope_of

    if bool(ticker or date or source) == bool(file):
        raise InputError("Say what to remove: either a ticker, --date or --source, or else --file.")
    with open_to_write() as home:
        if file:
            removed, saved_in = remove_import(home, file)
        else:
            removed, saved_in = remove_picks(home, scope_of([ticker] if ticker else [], date, date), source)
    say(f"Removed {count(removed, 'decision')}. The reports and the site follow at the next `run`.")
    say("To undo that:")
    say(f"  {command_line(home_option.get())} run {shlex.quote(home.place_of(saved_in))}")
