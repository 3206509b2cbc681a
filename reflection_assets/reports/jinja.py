"""Fills the templates. Whatever a value holds, it comes out as text: never as markup, a link or an image."""

import re
from functools import cache
from typing import TYPE_CHECKING, Any

from reflection_assets.domain.wording import amounts, count, long_date, percent
from reflection_assets.reports.phrases import mean_percent, points, share, share_of
from reflection_assets.reports.weeks import TRAILING_WEEKS

if TYPE_CHECKING:
    from jinja2 import Environment

_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
# Marks of markup (P&L holds none), an underscore at a word's edge, and what turns an address into a link.
_INLINE_MARKUP = re.compile(
    r"(?<!\bP)&|&(?!L[ ,.])|[<>\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\."
)
_BLOCK_MARKUP = re.compile(r"^(?:#|[-+=](?![\d.])|\d+[.)](?= |$))")


def markdown_text(value: object) -> str:
    """Return a value as one line that Markdown shows just as it was typed."""
    line = " ".join(str(value).split())
    line = _INLINE_MARKUP.sub(lambda mark: _ENTITIES.get(mark[0], "\\" + mark[0]), line)
    # What opens a heading or a list loses its power once its last character is escaped.
    return _BLOCK_MARKUP.sub(lambda mark: f"{mark[0][:-1]}\\{mark[0][-1]}", line)


def render(template: str, **values: Any) -> str:
    """Fill a template. The values are escaped for HTML or for Markdown, according to its name."""
    environment = environment_of("reflection_assets.reports", is_html=".html" in template)
    return environment.get_template(template).render(**values)


def _paragraphs(text: str) -> list[str]:
    """Return the lines of a text that are not blank."""
    return [line for line in text.splitlines() if line.strip()]


@cache
def environment_of(package: str, *, is_html: bool) -> "Environment":
    """Return the Jinja environment of that package's templates, with the filters that word figures."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(package),
        autoescape=is_html,
        finalize=None if is_html else markdown_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    filters = (amounts, count, long_date, mean_percent, percent, points, share, share_of)
    environment.filters.update({function.__name__: function for function in filters})
    environment.filters.update(number="{:,}".format, place="{:.1%}".format, paragraphs=_paragraphs)
    environment.globals["trailing_weeks"] = TRAILING_WEEKS
    return environment
