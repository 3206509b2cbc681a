"""The page of a week. It has no scripts and nothing to fetch, so it can be mailed. The site shows it too."""

import re
from collections.abc import Collection, Sequence
from datetime import date
from urllib.parse import quote

from cmarkgfm import markdown_to_html_with_extensions

from reflection_assets.domain.wording import printable
from reflection_assets.reports.jinja import render
from reflection_assets.reports.weekly.chart import WeeklyBars

_NAVIGATION = "<!-- navigation -->"  # where the site adds its own parts
_APPENDIX = "<!-- appendix -->"
_CALLS_HEADING = re.compile("<h2>(?:Best|Worst) calls</h2>")
_CALL = re.compile('<strong data-call="([^"]*)">(.*?)</strong>')
_FINDING_ID = re.compile(r"(?<=[( ])F-[0-9a-f]{6}\b")


def week_page(
    week: date, markdown: str, chart: WeeklyBars | None = None, call_ids: Sequence[str] = ()
) -> str:
    """Return the page that shows a week's markdown, with a chart of the trailing weeks after its summary.

    `call_ids` are those of its best and its worst calls. The page notes them, for the site to link.
    """
    opening, heading, rest = _as_html(markdown).partition("<h2>")
    rest = heading + rest
    if call_ids and (listed := _CALLS_HEADING.search(rest)):
        marked = (f'<li dir="auto"><strong data-call="{quote(one, safe="")}">' for one in call_ids)
        calls = re.sub(
            '<li dir="auto"><strong>', lambda _: next(marked), rest[listed.start() :], count=len(call_ids)
        )
        rest = rest[: listed.start()] + calls
    return render("week.html.j2", week=week, opening=opening, rest=rest, chart=chart)


def with_site_parts(page: str, navigation: str, appendix: str, finding_ids: Collection[str]) -> str:
    """Link a week's calls and findings, and put the site's links above and more markdown below."""

    def link(finding: re.Match[str]) -> str:
        return (
            f'<a href="../findings/{finding[0]}.html">{finding[0]}</a>'
            if finding[0] in finding_ids
            else finding[0]
        )

    page = _CALL.sub(
        r'<strong><a href="../decisions.html#id=\1">\2</a></strong>', _FINDING_ID.sub(link, page)
    )
    one_level_down = re.sub(r"(?m)^#", "##", appendix)
    return page.replace(_NAVIGATION, navigation, 1).replace(_APPENDIX, _as_html(one_level_down), 1)


def _as_html(markdown: str) -> str:
    """Convert markdown to HTML in which each cell and paragraph finds its own direction of writing."""
    html = markdown_to_html_with_extensions(markdown, extensions=["table"])  # which leaves out raw HTML
    return printable(re.sub(r"<(td|li|p)>", r'<\1 dir="auto">', html))
