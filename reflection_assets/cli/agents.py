"""The commands for people who build agents: `replay` and `mcp`."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from reflection_assets.cli.options import Json, Prices, home_option, open_home, open_to_write
from reflection_assets.cli.terminal import exit_with_json, say, shortest
from reflection_assets.errors import InputError, needing_extra


def replay(
    picker: Annotated[
        str | None, Option(help="Your function. Default: the reference picker.", metavar="MODULE:FUNCTION")
    ] = None,
    against: Annotated[
        str | None, Option(help="Compare it with this function of yours.", metavar="MODULE:FUNCTION")
    ] = None,
    name: Annotated[
        str | None, Option(help="Use the saved answers of the replay with this name again.")
    ] = None,
    prompt: Annotated[
        Path | None, Option(help="Compare this prompt with the current one.", metavar="FILE")
    ] = None,
    tickers: Annotated[str | None, Option(help="Such as AAPL,MSFT. Default: your ten most called.")] = None,
    start: Annotated[str | None, Option(help="Default: 1 January of last year.", metavar="DATE")] = None,
    end: Annotated[str | None, Option(help="Default: today.", metavar="DATE")] = None,
    every: Annotated[int, Option(help="Sessions from one date to the next.", metavar="N")] = 5,
    prices: Prices = None,
    fresh: Annotated[bool, Option("--fresh", help="Ask anew, whatever answers are saved.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only state the calls and their cost.")] = False,
    json: Json = False,
) -> None:
    """Ask a picker about past dates with memory and without, or beside another, and compare."""
    from reflection_assets.config.own_code import load_function
    from reflection_assets.replays.plan import Plan
    from reflection_assets.replays.run import Replay
    from reflection_assets.reports.site.inputs import index_page

    with open_to_write(prices=prices) as home:
        function, other = (
            load_function(one, Path.cwd(), home.root) if one else None for one in (picker, against)
        )
        if prompt and not prompt.exists():
            prompt = home.path(str(prompt))
        plan = Plan.of(home, tickers, start, end, every)
        prepared = Replay(home, plan, function, prompt, name, against=other, found_as=(picker, against))
        if dry_run:
            prepared.rehearse(say, fresh=fresh)
            return
        result = prepared.run(partial(say, style="dim", to_stderr=True), fresh=fresh)
    if json:
        exit_with_json(asdict(result))
    verdict, _, figures = result.finding.partition(". ")
    say(f"{verdict}.", "bold")
    say(figures)
    say(f"It is {result.replay_id} in the table replays, and in {shortest(index_page(home))}", "dim")


def mcp() -> None:
    """Serve the memory to an agent, over MCP on standard input and output."""
    home = open_home()
    # A client starts its servers in a folder of its own choice, where decisions must not go astray.
    is_meant = home_option.get() or (home.root / "config.yaml").exists() or home.log_path.exists()
    if not (is_meant and home.root.exists()):
        raise InputError(f"{home.root} is no home. Name one with --home before mcp, or run `init` there.")
    with needing_extra("mcp", "The MCP server"):
        from reflection_assets.mcp_server import serve
    serve(home)
