"""The site's weeks: each week's own page with the site's links and its prompt evaluation, and their list."""

from collections.abc import Callable, Iterable
from datetime import date
from functools import partial
from pathlib import Path
from typing import NamedTuple

from reflection_assets.home import Home
from reflection_assets.reports.site.files import File, page
from reflection_assets.reports.site.inputs import week_files
from reflection_assets.reports.weekly.page import week_page, with_site_parts
from reflection_assets.storage.manifest import content_hash
from reflection_assets.storage.schemas.findings import FINDING_EVENTS
from reflection_assets.storage.schemas.review import PROMPT_EVALUATIONS, WEEKLY_REPORTS

_LISTED = ["week_start", "made", "closed", "scored", "wins", "hit_rate", "mean_alpha", "with_alpha", "pnl"]


class Piece(NamedTuple):
    """Some of the site's files: all that they are made from, and the function that makes them."""

    inputs: object
    make: Callable[[], Iterable[File]]


def week_pieces(home: Home) -> dict[str, Piece]:
    """Return a piece for each week, and one for the list of weeks."""
    files = week_files(home)
    weeks = list(files)
    findings = sorted(
        home.warehouse.table(FINDING_EVENTS).read(["finding_id"])["finding_id"].unique().to_pylist()
    )
    pieces = {}
    for before, week, after in zip([None, *weeks], weeks, [*weeks[1:], None], strict=False):
        inputs = (list(map(content_hash, files[week].values())), before, after, findings)
        pieces[str(week)] = Piece(inputs, partial(_page_of, week, files[week], before, after, findings))
    listed = (weeks, home.warehouse.table(WEEKLY_REPORTS).versions())
    return pieces | {"weeks": Piece(listed, partial(_list_page, home, weeks))}


def _page_of(
    week: date, files: dict[str, Path], before: date | None, after: date | None, findings: list[str]
) -> list[File]:
    """Return the week's page, with links to the weeks around it. Without a report it is the evaluation."""
    texts = {table: path.read_text("utf-8", "replace") for table, path in files.items()}
    own_page = texts.get(WEEKLY_REPORTS.name) or week_page(week, texts.pop(PROMPT_EVALUATIONS.name, ""))
    path, navigation = page(f"weeks/{week}.html", "week_navigation", week=week, before=before, after=after)
    html = with_site_parts(own_page, navigation.decode(), texts.get(PROMPT_EVALUATIONS.name, ""), findings)
    return [(path, html.encode())]


def _list_page(home: Home, weeks: list[date]) -> list[File]:
    """Return the page that lists the weeks, the newest first."""
    stored = home.warehouse.table(WEEKLY_REPORTS).read(_LISTED).to_pylist()
    reports = {row["week_start"]: row for row in stored}
    rows = [reports.get(week) or dict.fromkeys(_LISTED) | {"week_start": week} for week in reversed(weeks)]
    is_on = home.settings.review_agent.weekly_reflection_enabled
    return [page("weeks.html", "weeks", rows=rows, is_on=is_on)]
