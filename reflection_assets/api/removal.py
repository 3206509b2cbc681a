"""Undoes an import or a pick. What goes is first saved in a file that can be imported again."""

from dataclasses import replace
from pathlib import Path

import pyarrow.compute as pc

from reflection_assets.decisions.backups import new_backup_folder, save_fills, save_picks
from reflection_assets.decisions.closes import record_close, recorded_closes
from reflection_assets.decisions.corrections import delete_decisions
from reflection_assets.decisions.imported_files import unfinished
from reflection_assets.decisions.inputs.labels import followed_labels
from reflection_assets.decisions.ledger.books import open_books
from reflection_assets.decisions.ledger.store import mark_removed
from reflection_assets.decisions.log.edits import drop_entries
from reflection_assets.decisions.log.file import LogFile
from reflection_assets.decisions.lookup import rows_in_scope, rows_of_decisions
from reflection_assets.decisions.rejections import record_rejections
from reflection_assets.decisions.step import update_decisions
from reflection_assets.decisions.withdrawals import withdraw
from reflection_assets.domain.keys import normalize_source
from reflection_assets.errors import InputError
from reflection_assets.home import EVERYTHING, Home, Scope
from reflection_assets.pipeline.runs import derive
from reflection_assets.storage.disk import writing
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.fills import FILLS
from reflection_assets.storage.schemas.spec import TableSpec

_SELECTED_BY = ["decision_id", "ticker", "date", "source", "origin_file"]

Removed = tuple[int, Path]  # the number of decisions, and the file in which they were saved


def remove_picks(home: Home, scope: Scope, source: str | None) -> Removed:
    """Remove the decisions in scope that one source made or, with None, that any source made."""
    update_decisions(home)
    of_source = pc.scalar(True) if source is None else pc.field("source") == normalize_source(source)
    return _remove(home, scope, of_source)


def remove_import(home: Home, file: Path) -> Removed:
    """Remove all that came from one imported file.

    `file` is a path, which need not exist any more, or a name that only one import has.
    """
    update_decisions(home)
    ledgers = _origins(home, FILLS)
    origins = ledgers | _origins(home, DECISION_ENTRIES)
    named = [origin for origin in origins if origin in (home.label(file), file.as_posix())]
    named = named or [origin for origin in origins if Path(origin).name == str(file)]
    if len(named) != 1:
        imports = ", ".join(sorted(origins)) or "none"
        raise InputError(f"{file} does not name one import. The imports are: {imports}.")
    _refuse_followed(home, named)
    if named[0] in ledgers:
        return _remove_ledger(home, named[0])
    return _remove(home, EVERYTHING, pc.field("origin_file") == named[0], named[0])


def _refuse_followed(home: Home, origins: list[str]) -> None:
    """Raise InputError if some rows come from an input that is followed, since they would only come back."""
    for label in followed_labels(home):
        if label in origins:
            raise InputError(
                f"That comes from {label}, which each run mirrors, so nothing was removed. Delete it "
                "there, or first take the input out of config.yaml."
            )


def _origins(home: Home, spec: TableSpec) -> set[str]:
    """Return the names of the files that the table's rows came from."""
    return set(home.warehouse.table(spec).read(["origin_file"])["origin_file"].unique().to_pylist())


def _take_from_inbox(home: Home, origin: str, folder: Path) -> None:
    """Move an imported file into the folder if it lies in the inbox, where a run would import it again."""
    file = home.path(origin)
    if file.is_relative_to(home.inbox) and file.exists():
        with writing(folder / "inbox" / file.name):
            file.replace(folder / "inbox" / file.name)


def _remove_ledger(home: Home, origin: str) -> Removed:
    """Remove the fills of a broker's export. A trade of another export that they closed is open again."""
    folder = new_backup_folder(home)
    decisions = home.warehouse.table(DECISION_ENTRIES)
    is_from_file = pc.field("origin_file") == origin
    with home.warehouse.lock(DECISION_ENTRIES.name):
        opened = len(decisions.read(["origin_file"]).filter(is_from_file))
        fills = home.warehouse.table(FILLS).read().filter(is_from_file)
        saved_in = save_fills(folder, fills)
        _take_from_inbox(home, origin, folder)
        # The update below takes them out, and so does the next run if that is cut short.
        work = unfinished(home).load()
        unfinished(home).save(replace(work, removals=[*work.removals, origin]))
    _bring_up_to_date(home)
    return opened, saved_in


def _bring_up_to_date(home: Home) -> None:
    """Make the decisions, returns, findings and lessons follow a removal."""
    update_decisions(home)  # forgets the file that left the inbox, so that it can be dropped there again
    derive(home)


def _remove(home: Home, scope: Scope, chosen: pc.Expression, origin: str | None = None) -> Removed:
    """Save and then delete the chosen decisions in scope, with their log entries, closes and rejected rows.

    `origin` names the imported file, if all of one is removed.
    """
    table = home.warehouse.table(DECISION_ENTRIES)
    folder = new_backup_folder(home)
    with home.warehouse.lock(DECISION_ENTRIES.name):
        selected = rows_in_scope(table, scope, _SELECTED_BY).filter(chosen)
        keys = set(selected["decision_id"].to_pylist())
        if not keys:
            raise InputError("No stored decision matches, so nothing was removed.")
        _refuse_followed(home, selected["origin_file"].unique().to_pylist())
        going = rows_of_decisions(table, selected)
        closes = [close for close in recorded_closes(home) if close.decision_id in keys]
        saved_in = save_picks(home, folder, going)
        # The inputs first: after a crash, a later run must not bring half of it back.
        for log in (home.log_path, home.kept_aside_path):
            drop_entries(LogFile(log), keys, saving_to=folder / log.name)
        if origin:
            _take_from_inbox(home, origin, folder)
        if going["origin_fills"].null_count < len(going):
            with open_books(home) as books:
                mark_removed(books, going)
        withdraw(home, going)
        for close in closes:
            record_close(home, replace(close, entry=None, exit_price=None))  # withdraws it
        delete_decisions(home, going)
        record_rejections(home, [], lambda row: row["file"] == origin or row["decision_id"] in keys)
    _bring_up_to_date(home)
    return len(keys), saved_in
