"""Keeps the site up to date. Each week's page is a piece of its own, and all other files are one piece."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from reflection_assets.calls.frame import calls_now, load_calls
from reflection_assets.calls.reference import Reference
from reflection_assets.domain.clock import NEVER
from reflection_assets.findings.history import FindingHistory
from reflection_assets.home import Home
from reflection_assets.reports.site.boards import Boards
from reflection_assets.reports.site.decisions import Decisions
from reflection_assets.reports.site.files import File, static_files
from reflection_assets.reports.site.findings import FindingPages
from reflection_assets.reports.site.inputs import SHOWN_TABLES, SITE_FOLDER, last_busy_week, page_inputs
from reflection_assets.reports.site.journal import with_exits
from reflection_assets.reports.site.money import Diagnoses
from reflection_assets.reports.site.overview import overview_page
from reflection_assets.reports.site.weeks import Piece, week_pieces
from reflection_assets.runner import Run
from reflection_assets.storage.disk import publish
from reflection_assets.storage.schemas.leaderboards import SITE
from reflection_assets.storage.tables import WHOLE, Summary
from reflection_assets.storage.threads import in_threads

_OWN_FOLDERS = ("accounts", "by", "data", "findings", "sources", "weeks")


def update_site(run: Run) -> Summary:
    """Write the pages whose inputs changed, and list every file in the table `site`."""
    home = run.home
    folder = home.path(SITE_FOLDER)
    tables = [home.warehouse.table(spec).versions() for spec in SHOWN_TABLES]
    # A decision that is dated ahead shows once its time has come, though no table may change then.
    made_so_far = len(calls_now(run))
    inputs = (tables, Reference(home).versions(), page_inputs(home), made_so_far, last_busy_week(home))
    pieces = {"pages": Piece(inputs, partial(_pages, home))} | week_pieces(home)
    written = 0
    for name in run.stale_pieces({name: piece.inputs for name, piece in pieces.items()}):
        paths = []
        for path, content in pieces[name].make():
            publish(folder / path, content)
            paths.append(folder / path)
        run.finish_piece(name, paths)
        written += len(paths)

    files = {home.root / name for piece in run.pieces.values() for name in piece["files"]}
    _remove_other_pages(folder, files)
    sizes = dict(sorted((path.relative_to(folder).as_posix(), path.stat().st_size) for path in files))
    listing = SITE.build({"path": list(sizes), "bytes": list(sizes.values())})
    home.warehouse.table(SITE).write({WHOLE: listing})
    return {"rows": len(sizes), "written": written, "bytes": sum(sizes.values())}


def _pages(home: Home) -> Iterator[File]:
    """Yield every file but the weeks'.

    The overview is last, so a run that is cut short leaves no dead link.
    """
    calls = with_exits(home, load_calls(home))
    diagnoses = Diagnoses(home, calls)
    boards = Boards(home, calls, diagnoses)
    history = FindingHistory.read(home)
    decisions = Decisions(home, calls)
    findings = FindingPages(home, calls, history, decisions.ids)
    yield from static_files()
    data = decisions.files(findings.members, diagnoses.behind)
    for files in in_threads(
        list, [boards.files(), data, diagnoses.files(**boards.small_print), findings.files()]
    ):
        yield from files
    yield overview_page(home, calls, boards, diagnoses, history.at(NEVER), decisions)


def _remove_other_pages(folder: Path, kept: set[Path]) -> None:
    """Remove the pages of what is gone, as a removed decision must leave no trace."""
    for name in _OWN_FOLDERS:
        for path in {*(folder / name).glob("[!.]*.*")} - kept:
            if path.suffix in (".html", ".js"):
                publish(path, None)
