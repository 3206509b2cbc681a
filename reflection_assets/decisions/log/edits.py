"""Takes entries out of a log, after a replacement or a removal."""

from collections.abc import Collection
from itertools import compress
from pathlib import Path

from reflection_assets.decisions.log.file import LogFile
from reflection_assets.decisions.log.format import ParsedLog, splice, write_entry
from reflection_assets.decisions.log.rows import entry_of, rows_of
from reflection_assets.decisions.lookup import by_id, rows_of_decisions
from reflection_assets.decisions.merge import same_content
from reflection_assets.home import Home
from reflection_assets.storage.arrays import align
from reflection_assets.storage.disk import replace_file
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES


def show_winners(home: Home, ids: Collection[str]) -> None:
    """Make the log show the stored version of each of these decisions, after a replacement.

    The *winner* is the version in the table. Entries with the same id and other content are taken out.
    """
    table = home.warehouse.table(DECISION_ENTRIES)

    def edit(log: ParsedLog) -> str:
        contested = [entry for entry in log.entries if entry.decision_id in ids]
        rows = rows_of(contested)
        winners = rows_of_decisions(table, rows)
        is_winner = same_content(align(winners, rows["decision_id"]), rows)
        shown = {entry.decision_id for entry in compress(contested, is_winner)}
        unshown = {key: write_entry(entry_of(row)) for key, row in by_id(winners).items() if key not in shown}
        # A winner that the log lacks takes the place of the first of its losers.
        edits = [(loser, unshown.pop(loser.decision_id, "")) for loser in compress(contested, ~is_winner)]
        return splice(log.content, edits)

    LogFile(home.log_path).rewrite(edit)


def drop_entries(file: LogFile, ids: Collection[str], saving_to: Path | None = None) -> None:
    """Take these decisions out of a log. If `saving_to` is given, write them to that file first."""

    def edit(log: ParsedLog) -> str:
        going = [entry for entry in log.entries if entry.decision_id in ids]
        if going and saving_to:
            replace_file(saving_to, "".join(map(write_entry, going)).encode())
        return splice(log.content, [(entry, "") for entry in going])

    file.rewrite(edit)
