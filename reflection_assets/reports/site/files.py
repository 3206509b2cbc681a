"""Makes the site's files. Whatever a value holds, it comes out as text."""

import json
import re
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reflection_assets.domain.wording import amounts, in_points, money, printable, round_money
from reflection_assets.findings.sentences import is_money
from reflection_assets.reports.jinja import environment_of
from reflection_assets.reports.site import charts
from reflection_assets.storage.digests import stored_digest

if TYPE_CHECKING:
    from jinja2 import Environment

File = tuple[str, bytes]  # a path within the site, and its content
_STATIC = Path(__file__).with_name("static")


def page(path: str, template: str, **values: Any) -> File:
    """Fill a template, and return it as the page at that path."""
    html = _environment().get_template(f"{template}.html.j2").render(root="../" * path.count("/"), **values)
    return path, printable(html).encode(errors="replace")


def script(path: str, name: str, value: object) -> File:
    """Return a file of data for a page.

    It is a script, since a page that is opened from disk may not fetch.
    """
    compact = json.dumps(value, separators=(",", ":"))
    return path, f"siteData[{json.dumps(name)}] = {compact};\n".encode()


def static_files() -> list[File]:
    """Return the site's scripts and styles."""
    paths = sorted(path for path in _STATIC.rglob("*") if path.is_file())
    return [(f"static/{path.relative_to(_STATIC).as_posix()}", path.read_bytes()) for path in paths]


def file_name(name: str) -> str:
    """Return a file name that is safe on every system, and distinct even where names differ only in case."""
    words = re.findall(r"[a-z0-9]+", name.lower()[:40])
    return "-".join([*words, stored_digest(name)[:8]])


def in_currencies(pnl: list[dict[str, Any]] | None) -> str:
    """Write a cell of a `pnl` column as amounts of money."""
    return amounts({one["currency"]: one["amount"] for one in pnl or []})


def largest_amounts(pnl: list[dict[str, Any]] | None) -> list[dict[str, Any]]:
    """Return the three largest figures in a cell of a `pnl` column."""
    return sorted(pnl or [], key=lambda one: -abs(one["amount"]))[:3]


def size(amount: float, unit: str) -> str:
    """Write an amount of the diagnosis without its sign."""
    return round_money(amount, unit) if is_money(unit) else in_points(amount, unit)


def as_heading(column: str) -> str:
    """Turn a column's name into a short heading."""
    return column.replace("_", " ")[:60]


@cache
def _environment() -> "Environment":
    """Return the environment of the site's templates, with the filters that chart and label rows."""
    environment = environment_of("reflection_assets.reports.site", is_html=True)
    charting = (charts.by_horizon, charts.by_replay, charts.by_value)
    labelling = (charts.horizon_label, charts.measure_name, charts.measure_of)
    filters = (money, size, in_currencies, largest_amounts, as_heading, *charting, *labelling)
    environment.filters.update({function.__name__: function for function in filters})
    return environment
