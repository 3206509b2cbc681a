"""A page for each week, made from the report and the prompt evaluation that were written for it."""

import re
from collections.abc import Callable
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from reflection_assets.home import Home
from reflection_assets.reports.site.files import File, page
from reflection_assets.reports.weekly.step import REPORT_FOLDER
from reflection_assets.storage.disk import signature
from reflection_assets.storage.schemas.review import PROMPT_EVALUATIONS, WEEKLY_REPORTS
from reflection_assets.storage.stamps import fingerprint

Piece = tuple[str, Callable[[], list[File]]]  # a fingerprint of its inputs, and what makes its files
_LISTED = ["week_start", "made", "closed", "scored", "wins", "hit_rate", "mean_alpha", "with_alpha", "pnl"]


def week_pieces(home: Home) -> dict[str, Piece]:
    """Only the weeks that the tables hold: a run as of an earlier day leaves later files on disk."""
    folders = {
        WEEKLY_REPORTS.name: home.path(REPORT_FOLDER),
        PROMPT_EVALUATIONS.name: home.path(home.settings.review_agent.prompt_optimization_dir),
    }
    texts: dict[date, dict[Path, str]] = {}
    for spec in (WEEKLY_REPORTS, PROMPT_EVALUATIONS):
        for week in home.warehouse.table(spec).read(["week_start"])["week_start"].to_pylist():
            path = folders[spec.name] / f"{week}.md"
            if version := signature(path):
                texts.setdefault(week, {})[path] = version
    weeks = sorted(texts)
    pieces: dict[str, Piece] = {}
    for before, week, after in zip([None, *weeks], weeks, [*weeks[1:], None], strict=False):
        inputs = fingerprint(list(texts[week].values()), before, after)
        pieces[str(week)] = (inputs, partial(_week_page, week, list(texts[week]), before, after))
    is_on = home.settings.review_agent.weekly_reflection_enabled
    listed = fingerprint(weeks, home.warehouse.table(WEEKLY_REPORTS).signatures(), is_on)
    return pieces | {"weeks": (listed, partial(_list_page, home, weeks))}


def _week_page(week: date, paths: list[Path], before: date | None, after: date | None) -> list[File]:
    from cmarkgfm import markdown_to_html_with_extensions

    first, *others = (path.read_text("utf-8", "replace") for path in paths)
    markdown = "\n\n".join([first, *(re.sub(r"(?m)^#", "##", text) for text in others)])
    body = markdown_to_html_with_extensions(markdown, extensions=["table"])  # which leaves out raw HTML
    body = re.sub(r"<(td|li|p)>", r'<\1 dir="auto">', body)
    return [page(f"weeks/{week}.html", "week", week=week, body=body, before=before, after=after)]


def _list_page(home: Home, weeks: list[date]) -> list[File]:
    stored = home.warehouse.table(WEEKLY_REPORTS).read(_LISTED).to_pylist()
    reports: dict[date, dict[str, Any]] = {row["week_start"]: row for row in stored}
    rows = [reports.get(week) or dict.fromkeys(_LISTED) | {"week_start": week} for week in reversed(weeks)]
    is_on = home.settings.review_agent.weekly_reflection_enabled
    return [page("weeks.html", "weeks", rows=rows, is_on=is_on)]
