"""Keeps the site up to date. Nothing here loads pandas or the calls until there is work."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from reflection_assets.home import Home
from reflection_assets.reports.groups.step import record_signature
from reflection_assets.reports.site.files import File
from reflection_assets.reports.site.weeks import week_pieces
from reflection_assets.reports.weekly_table import publish
from reflection_assets.storage.schemas.decisions import REJECTED_ROWS
from reflection_assets.storage.schemas.findings import FINDING_EVENTS, FINDING_SEARCHES
from reflection_assets.storage.schemas.leaderboards import LEADERBOARDS, SITE
from reflection_assets.storage.schemas.lessons import LESSONS
from reflection_assets.storage.schemas.market import PRICE_HISTORIES
from reflection_assets.storage.schemas.reflections import REFLECTIONS
from reflection_assets.storage.schemas.replays import REPLAYS
from reflection_assets.storage.schemas.review import MEMORY_EVALUATIONS, SCORECARDS
from reflection_assets.storage.stamps import Stamps, fingerprint, updating
from reflection_assets.storage.tables import WHOLE, Summary

SITE_FOLDER = "logs/site"
SITE_ADDRESS_VARIABLE = "REFLECTION_SITE_URL"  # where the folder is served, for the link in the Dagster UI
_PAGES = "pages"  # the piece with everything but the weeks
_SHOWN_TABLES = (
    *(LEADERBOARDS, FINDING_EVENTS, FINDING_SEARCHES, SCORECARDS, MEMORY_EVALUATIONS),
    *(REJECTED_ROWS, LESSONS, REFLECTIONS, PRICE_HISTORIES, REPLAYS),
)
_OWN_FOLDERS = ("by", "data", "findings", "sources", "weeks")


@dataclass(frozen=True)
class _Written:
    sizes: dict[str, int]  # by path


def index_page(home: Home) -> Path:
    return home.path(SITE_FOLDER) / "index.html"


def update_site(home: Home) -> Summary:
    with updating(home.warehouse, SITE, _Written) as freshness:
        tables = [home.warehouse.table(spec).signatures() for spec in _SHOWN_TABLES]
        inputs = fingerprint(record_signature(home), tables, home.as_of)
        written = _refresh(home, freshness, _PAGES, inputs, lambda: _pages(home), freshness.facts.get(_PAGES))
        written += _refresh_weeks(home, freshness)
        sizes = _list_files(home, freshness)
    return {
        "rows": len(sizes),
        "written": written,
        "bytes": sum(sizes.values()),
        "index": str(index_page(home)),
    }


def update_week_pages(home: Home) -> None:
    """For the weekly steps, which run after the site's own."""
    with updating(home.warehouse, SITE, _Written) as freshness:
        if _PAGES in freshness.facts:
            _refresh_weeks(home, freshness)
            _list_files(home, freshness)


def _pages(home: Home) -> Iterable[File]:
    from reflection_assets.reports.site.pages import pages_of

    return pages_of(home)


def _refresh_weeks(home: Home, freshness: Stamps[_Written]) -> int:
    pieces = week_pieces(home)
    for gone in freshness.facts.keys() - {_PAGES, *pieces}:
        freshness.forget(gone)
    stored = freshness.facts
    return sum(_refresh(home, freshness, name, *piece, stored.get(name)) for name, piece in pieces.items())


def _refresh(
    home: Home,
    freshness: Stamps[_Written],
    piece: str,
    inputs: str,
    make: Callable[[], Iterable[File]],
    before: _Written | None,
) -> int:
    """Gives the number of files that were made anew."""
    folder = home.path(SITE_FOLDER)
    is_whole = before and all(_size(folder / path) == size for path, size in before.sizes.items())
    if is_whole and freshness.is_fresh(piece, inputs):
        return 0
    sizes = {}
    for path, content in make():
        publish(folder / path, content)
        sizes[path] = len(content)
    freshness.record(piece, inputs, _Written(sizes))
    return len(sizes)


def _list_files(home: Home, freshness: Stamps[_Written]) -> dict[str, int]:
    """Writes the table, and removes the pages of what is gone: a removed decision must leave no trace."""
    sizes = dict(sorted(file for piece in freshness.facts.values() for file in piece.sizes.items()))
    for folder in _OWN_FOLDERS:
        for path in (home.path(SITE_FOLDER) / folder).glob("[!.]*.*"):
            if f"{folder}/{path.name}" not in sizes and path.suffix in (".html", ".js"):
                publish(path, None)
    home.warehouse.table(SITE).write(
        {WHOLE: SITE.build({"path": list(sizes), "bytes": list(sizes.values())})}
    )
    return sizes


def _size(path: Path) -> int | None:
    return path.stat().st_size if path.is_file() else None
