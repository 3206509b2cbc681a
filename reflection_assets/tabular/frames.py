"""Reads a DataFrame that a team's function returned, as if it were a file's table."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from reflection_assets.tabular.headers import clean_headers
from reflection_assets.tabular.sheet import Sheet


def sheet_of_frame(label: str, frame: Any) -> Sheet:
    """Return a pandas DataFrame as a sheet. The named levels of its index become columns."""
    frame = frame.reset_index([name for name in frame.index.names if name and name not in frame])
    columns = [_as_column(cells) for _, cells in frame.items()]
    return Sheet(label, clean_headers(list(map(str, frame.columns))), columns, np.arange(len(frame)) + 1)


def _as_column(cells: Any) -> pa.Array:
    """Convert a pandas column to Arrow. Periods and mixed types become text, as they would in a file."""
    with suppress(pa.ArrowException):
        column = pa.array(cells, from_pandas=True)
        if not isinstance(column.type, pa.BaseExtensionType):
            return column
    return pa.array(cells.astype("string"), pa.string(), from_pandas=True)
