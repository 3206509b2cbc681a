"""The page of a week. It has no scripts and nothing to fetch, so it can be mailed. The site shows it too."""

import re
from datetime import date

from cmarkgfm import markdown_to_html_with_extensions

from reflection_assets.domain.wording import printable
from reflection_assets.reports.jinja import render
from reflection_assets.reports.weekly.chart import WeeklyBars

_NAVIGATION = "<!-- navigation -->"  # where the site adds its own parts
_APPENDIX = "<!-- appendix -->"


def week_page(week: date, markdown: str, chart: WeeklyBars | None = None) -> str:
    """Return the page that shows a week's markdown, with a chart of the trailing weeks after its summary."""
    opening, heading, rest = _as_html(markdown).partition("<h2>")
    return render("week.html.j2", week=week, opening=opening, rest=heading + rest, chart=chart)


def with_site_parts(page: str, navigation: str, appendix: str) -> str:
    """Put the site's links above a week's page, and some more markdown below it."""
    one_level_down = re.sub(r"(?m)^#", "##", appendix)
    return page.replace(_NAVIGATION, navigation, 1).replace(_APPENDIX, _as_html(one_level_down), 1)


def _as_html(markdown: str) -> str:
    """Convert markdown to HTML in which each cell and paragraph finds its own direction of writing."""
    html = markdown_to_html_with_extensions(markdown, extensions=["table"])  # which leaves out raw HTML
    return printable(re.sub(r"<(td|li|p)>", r'<\1 dir="auto">', html))
