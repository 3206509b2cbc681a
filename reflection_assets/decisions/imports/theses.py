"""Takes from a table's theses what its columns leave out, and notices a thesis under an unknown header."""

import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.imports.sheet_reader import Reading
from reflection_assets.decisions.log.thesis import read_thesis, states_a_target
from reflection_assets.storage.arrays import with_column
from reflection_assets.storage.schemas.spec import NUMBER

_SAMPLED_ROWS = 200
_WORDS_OF_A_THESIS = 12


def with_stated_targets(reading: Reading, rows: pa.Table) -> pa.Table:
    """Give each row without a target the one that its thesis states on a labelled line, as the log does."""
    if reading.is_export or not reading.has("text"):
        return rows
    is_stated = pc.and_(rows["target"].is_null(), states_a_target(rows["text"])).combine_chunks()
    targets = pa.array(
        [read_thesis(text).target for text in rows["text"].filter(is_stated).to_pylist()], NUMBER
    )
    return with_column(
        rows, "target", pc.replace_with_mask(rows["target"].combine_chunks(), is_stated, targets)
    )


def warn_of_unread_theses(reading: Reading) -> None:
    """Name a column of long texts, if the file has no thesis.

    It is not taken, since it may hold hindsight.
    """
    if reading.has("text") or not reading.is_guessed:
        return
    for column in reading.others().values():
        cells = reading.sheet.columns[column][:_SAMPLED_ROWS].to_pylist()
        words = [len(cell.split()) for cell in cells if isinstance(cell, str) and cell.strip()]
        if words and sum(words) >= _WORDS_OF_A_THESIS * len(words):
            header = reading.sheet.headers[column]
            reading.warn(
                f"it has no thesis, and {header} holds long texts. If those are the theses, set "
                f"imports.columns "
                f"to {{text: {header}}} and import it again, which fills them in."
            )
            return
