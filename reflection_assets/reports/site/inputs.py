"""Where the site lies, and what it is made from. This module is light, so that an idle run can import it."""

from collections import defaultdict
from datetime import date
from pathlib import Path

from reflection_assets.decisions.imported_files import imported_files
from reflection_assets.home import Home
from reflection_assets.reports.weeks import REPORT_FOLDER
from reflection_assets.storage.manifest import content_hash
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES, REJECTED_ROWS
from reflection_assets.storage.schemas.diagnoses import DIAGNOSES
from reflection_assets.storage.schemas.fills import FILLS
from reflection_assets.storage.schemas.findings import FINDING_CALLS, FINDING_EVENTS, FINDING_SEARCHES
from reflection_assets.storage.schemas.leaderboards import LEADERBOARDS
from reflection_assets.storage.schemas.lessons import LESSONS
from reflection_assets.storage.schemas.market import MARKET_CONTEXTS, PRICE_HISTORIES, REALIZED_RETURNS
from reflection_assets.storage.schemas.reflections import REFLECTIONS
from reflection_assets.storage.schemas.replays import REPLAYS
from reflection_assets.storage.schemas.review import (
    MEMORY_EVALUATIONS,
    PROMPT_EVALUATIONS,
    WEEKLY_REPORTS,
)

SITE_FOLDER = "logs/site"
SITE_ADDRESS_VARIABLE = "REFLECTION_SITE_URL"  # where the folder is served, for the link in the Dagster UI
SHOWN_TABLES = (
    *(DECISION_ENTRIES, FILLS, REJECTED_ROWS, PRICE_HISTORIES, REALIZED_RETURNS, MARKET_CONTEXTS),
    *(REFLECTIONS, FINDING_EVENTS, FINDING_SEARCHES, FINDING_CALLS, LESSONS),
    *(DIAGNOSES, MEMORY_EVALUATIONS, LEADERBOARDS, REPLAYS),
)


def index_page(home: Home) -> Path:
    """Return the path of the site's first page."""
    return home.path(SITE_FOLDER) / "index.html"


def page_inputs(home: Home) -> object:
    """Return what the pages show that is in no table: the as-of date, and the format of each export."""
    return home.as_of, imported_files(home)


def week_files(home: Home) -> dict[date, dict[str, Path]]:
    """Return, by week and then by table, the page of each weekly report and the text of each evaluation.

    Only the weeks that the tables hold count, since a run as of an earlier day leaves later files on disk.
    """
    places = {
        WEEKLY_REPORTS: (REPORT_FOLDER, "html"),
        PROMPT_EVALUATIONS: (home.settings.review_agent.prompt_optimization_dir, "md"),
    }
    files: dict[date, dict[str, Path]] = defaultdict(dict)
    for spec, (folder, suffix) in places.items():
        for week in home.warehouse.table(spec).read(["week_start"])["week_start"].to_pylist():
            if (path := home.path(folder) / f"{week}.{suffix}").is_file():
                files[week][spec.name] = path
    return dict(sorted(files.items()))


def week_file_versions(home: Home) -> list[str]:
    """Return the content hash of each of the `week_files`."""
    return [content_hash(path) for own in week_files(home).values() for path in own.values()]


def last_busy_week(home: Home) -> date | None:
    """Return the newest week in which something closed, and that has a page."""
    rows = home.warehouse.table(WEEKLY_REPORTS).read(["week_start", "closed"]).to_pylist()
    weeks = (row["week_start"] for row in reversed(rows) if row["closed"])
    return next((week for week in weeks if (home.path(REPORT_FOLDER) / f"{week}.html").is_file()), None)
