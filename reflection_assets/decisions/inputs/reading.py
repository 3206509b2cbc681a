"""Gets an input's table as it is now, tells whether it has changed, and reads its rows."""

from dataclasses import replace
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from reflection_assets.config.own_code import described, load_function
from reflection_assets.decisions.imported_files import own_formats
from reflection_assets.decisions.imports.formats.catalog import catalog_with
from reflection_assets.decisions.imports.guesser import every_header
from reflection_assets.decisions.imports.picks import open_sheet, picks_in
from reflection_assets.decisions.imports.sheet_reader import ReadPicks
from reflection_assets.decisions.inputs.labels import label_of_input
from reflection_assets.domain import limits
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.storage.arrays import with_column
from reflection_assets.storage.stamps import fingerprint
from reflection_assets.tabular.frames import sheet_of_frame
from reflection_assets.tabular.headers import clean_headers
from reflection_assets.tabular.sheet import Sheet, trimmed


class Upstream:
    """One input at one moment. Making it runs its query or its function, and may raise InputError.

    `version` changes whenever its rows do, or the settings by which they are read.
    """

    def __init__(self, home: Home, name: str) -> None:
        self.label = label_of_input(name)
        self._home = home
        self._settings = settings = home.settings.inputs[name]
        self._sheet: Sheet | None = None  # a file is read only if it has changed
        if settings.file:
            if not home.path(settings.file).is_file():
                raise InputError(f"There is no file {settings.file}.")
            content = home.stamp(home.path(settings.file))
        else:
            self._sheet = self._query() if settings.sql else self._call()
            content = _digest(self._sheet)
        formats = list(map(home.stamp, own_formats(home)))
        self.version = fingerprint(content, settings.id, home.settings.imports, formats)

    def read(self) -> tuple[ReadPicks, pa.Array]:
        """Return the picks or fills with their `input_id`, and the ids of the rows that could not be read."""
        imports, formats = self._home.settings.imports, own_formats(self._home)
        sheet = self._sheet
        if sheet is None:
            sheet = open_sheet(self._home.path(cast(str, self._settings.file)), imports, self.label, formats)
        sheet = sheet.without_empty_rows()
        if not self._settings.id:
            return picks_in(sheet, imports, formats), pa.array([], pa.string())

        place = self._id_column(sheet)
        texts = pa.chunked_array(trimmed(sheet.columns[place])).combine_chunks()
        ids = pc.if_else(pc.equal(texts, ""), None, texts)
        # An id is no feature to search, unless it is also a column that we know, such as a trade's id.
        if not every_header(imports, catalog_with(formats)).name_of(sheet.headers[place]):
            others = [column for column in range(len(sheet.headers)) if column != place]
            sheet = replace(
                sheet,
                headers=[sheet.headers[one] for one in others],
                columns=[sheet.columns[one] for one in others],
            )
        read = picks_in(sheet, imports, formats)

        def ids_at(rows: pa.Array) -> pa.Array:
            return ids.take(pc.index_in(rows, pa.array(sheet.rows).cast(rows.type)))

        def with_ids(rows: pa.Table) -> pa.Table:
            return with_column(rows, "input_id", ids_at(rows["origin_row"]))

        unread = ids_at(pa.array([bad.row for bad in read.rejected], pa.int64()))
        rejected = [
            replace(bad, cause=f"{self._settings.id} {own}: {bad.cause}") if own else bad
            for bad, own in zip(read.rejected, unread.to_pylist(), strict=True)
        ]
        fills = None if read.fills is None else with_ids(read.fills)
        return replace(read, rows=with_ids(read.rows), fills=fills, rejected=rejected), unread.drop_null()

    def _id_column(self, sheet: Sheet) -> int:
        """Return the place of the column that `id` names."""
        headers = [header.casefold() for header in sheet.headers]
        wanted = cast(str, self._settings.id)
        if wanted.casefold() not in headers:
            raise InputError(
                f"It has no column {wanted}, which `id` names. Its columns are {', '.join(sheet.headers)}."
            )
        return headers.index(wanted.casefold())

    def _query(self) -> Sheet:
        """Run the input's query."""
        from reflection_assets.decisions.inputs.query import query_columns  # brings SQLAlchemy

        headers, columns = query_columns(cast(str, self._settings.sql), cast(str, self._settings.url_env))
        rows = np.arange(1, len(columns[0]) + 1, dtype=np.int32)
        return Sheet(self.label, clean_headers(headers), columns, rows)

    def _call(self) -> Sheet:
        """Call the input's function, and take what pandas can make a DataFrame of."""
        import pandas as pd

        name = cast(str, self._settings.python)
        function = load_function(name, self._home.root)
        try:
            given = function()
        except Exception as error:  # a team's code can raise anything
            raise InputError(f"{name} raised {described(error)}.") from None
        frame = given.to_pandas() if hasattr(given, "to_pandas") else given
        if isinstance(frame, list) and all(isinstance(row, dict) for row in frame):
            frame = pd.DataFrame(frame)
        if not isinstance(frame, pd.DataFrame):
            raise InputError(
                f"{name} returned {type(given).__name__}, and must return a DataFrame or a list of dicts."
            )
        if len(frame) > limits.MAX_INPUT_ROWS:
            raise InputError(f"{name} gives more than the limit of {limits.MAX_INPUT_ROWS:,} rows.")
        return sheet_of_frame(self.label, frame)


def _digest(sheet: Sheet) -> str:
    """Hash a table's headers and cells."""
    digest = xxhash.xxh3_128()
    for header, column in zip(sheet.headers, sheet.columns, strict=True):
        table = pa.table([column], names=[header])
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as stream:
            stream.write_table(table)
        digest.update(sink.getvalue())
    return digest.hexdigest()
