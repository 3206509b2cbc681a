"""The commands that show the reports: `leaderboard` and `site`."""

from typing import Annotated, Any

from typer import Option

from reflection_assets.cli.options import Json, open_to_read
from reflection_assets.cli.terminal import exit_with_json, say, shortest, warn
from reflection_assets.errors import InputError

_NAME_CHARS = 32


def leaderboard(
    by: Annotated[
        str, Option(help="source, rating_change, or a column of yours.", metavar="DIMENSION")
    ] = "source",
    horizon: Annotated[
        int | None, Option(help="In sessions. Default: as each call was held.", metavar="N")
    ] = None,
    json: Json = False,
) -> None:
    """Rank sources, or the values of any column, and say which differ from luck."""
    from reflection_assets.reports.groups.lookup import read_leaderboard
    from reflection_assets.reports.site.verdicts import board_verdict

    rows = read_leaderboard(open_to_read(), by, horizon)
    if json:
        exit_with_json(rows)
    if not rows:
        say("Nobody can be ranked yet: no long or short call had a result at this horizon in the last run.")
        return
    verdict = board_verdict(rows[0]["dimension"], rows, len(rows))
    say(f"{verdict.headline}.", "bold")
    say(f"{verdict.detail}\n")
    _show_rows(rows)


def _show_rows(rows: list[dict[str, Any]]) -> None:
    """Print rows of `leaderboards` as a table, with skill in green and harm in red."""
    from reflection_assets.reports.phrases import mean_percent, share
    from reflection_assets.reports.site.charts import measure_name, measure_of, name_of
    from reflection_assets.reports.site.files import in_currencies

    layout = "{:>4}  {:<32} {:>7} {:>4} {:>9} {:>19} {:>8}  {:<13} {}"
    measure = measure_name(rows).replace(" or return", "/ret")
    headings = ["calls", "won", measure, "95% interval", "shrunk", "verdict"]
    money = "P&L" if any(row["pnl"] for row in rows) else ""
    say(layout.format("rank", rows[0]["dimension"][:_NAME_CHARS], *headings, money).rstrip(), "bold")
    for row in rows:
        figures = {name: mean_percent(value) for name, value in measure_of(row).items()}
        interval = "" if measure_of(row)["low"] is None else "{low} to {high}".format(**figures)
        name = " ".join(name_of(row).split())[:_NAME_CHARS]
        cells = [f"{row['calls']:,}", share(row["hit_rate"]), figures["mean"], interval, figures["shrunk"]]
        line = layout.format(row["rank"] or "", name, *cells, row["verdict"], in_currencies(row["pnl"]))
        say(line.rstrip(), {"skill": "green", "harm": "red"}.get(row["verdict"], ""))


def site() -> None:
    """Bring the site up to the stored results, and open it in a browser."""
    import webbrowser

    from reflection_assets.outcomes.rewind import as_it_stands
    from reflection_assets.pipeline.due import weekly_steps
    from reflection_assets.pipeline.runs import refresh_site
    from reflection_assets.reports.site.inputs import index_page
    from reflection_assets.runner import due_work

    home = open_to_read()
    if not home.root.exists():
        raise InputError("There is no home here, and so no site.")
    with home.writing() as held:
        refresh_site(held)
    home.refresh(whole=True)
    if any(due_work(as_it_stands(home), step) for step in weekly_steps(home)):
        warn("The pages of some weeks may be missing or out of date. `run` renews them.")
    say(shortest(index_page(home)))
    if not webbrowser.open(index_page(home).as_uri()):
        say("No browser was found. Open that file in one.", "dim", to_stderr=True)
