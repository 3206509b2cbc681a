"""Parquet tables, each a folder of parts that are replaced atomically.

A table with one row per decision has a part per ticker bucket and year (`07-2024`), sorted by ticker,
date and source, so a few new picks rewrite little. Prices have a part per bucket (`07`).
"""

import os
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from reflection_assets.errors import StorageError
from reflection_assets.storage.disk import (
    COARSE_NS,
    file_stamp,
    is_locked,
    locked,
    move_into_place,
    staged,
    writing,
)
from reflection_assets.storage.manifest import MANIFEST_NAME, content_hash, hash_of, manifest_of
from reflection_assets.storage.schemas.spec import FORMAT_VERSION, TEXT, TableSpec, refuse_newer
from reflection_assets.storage.state import State, StateFile

Summary = dict[str, Any]  # the counts that a step reports
BUCKETS = range(16)
WHOLE = "all"  # the only part of a small table
NO_PART = "empty"  # holds no rows, and gives a table without rows its columns
_VERSION_KEY = b"reflection_assets.format"
_MOSTLY_DISTINCT = {"decision_id", "text", "detail", "extra", "content", "reply_key"}
_sound: dict[Path, tuple[int, int, int]] = {}  # each file's state when its content was last checked


def bucket_of(ticker: str) -> int:
    """Return the bucket that a ticker's rows are stored in."""
    return zlib.crc32(ticker.encode()) % len(BUCKETS)


def part_name(bucket: int, year: int | None = None) -> str:
    """Return the name of a bucket's part, or of its part for one year."""
    return f"{bucket:02d}" if year is None else f"{bucket:02d}-{year}"


def bucket_in(part: str) -> int:
    """Return the bucket that a part's name starts with."""
    return int(part[:2])


def year_of(part: str) -> int:
    """Return a part's year, or 0 for a part without one, such as a file that someone copied in."""
    return int(part[-4:]) if part[-4:].isdecimal() else 0


class StoredTable:
    """One table's folder. Readers take no lock, and writers hold the lock of the table's step."""

    def __init__(self, folder: Path, spec: TableSpec) -> None:
        self.folder = folder
        self._manifest = manifest_of(folder.parent)
        self.spec = spec

    def path(self, part: str) -> Path:
        """Return the path of a part's file."""
        return self.folder / f"{part}.parquet"

    def parts(self, bucket: int | None = None) -> list[str]:
        """Return the names of the parts that hold rows, of one bucket or of all."""
        prefix = "" if bucket is None else part_name(bucket)
        return [part for part in _parts_in(self.folder) if part.startswith(prefix) and part != NO_PART]

    def version(self, part: str) -> str:
        """Return the part's content hash, or an empty text if there is no such part."""
        return self._manifest.versions([self.path(part)])[0]

    def versions(self, bucket: int | None = None) -> dict[str, str]:
        """Return the content hash of each part, of one bucket or of all."""
        parts = self.parts(bucket)
        versions = self._manifest.versions(list(map(self.path, parts)))
        return dict(zip(parts, versions, strict=True))

    def read_part(
        self, part: str, columns: Sequence[str] | None = None, *, dictionary: Sequence[str] = ()
    ) -> pa.Table:
        """Return the part, or no rows if there is none. Columns in `dictionary` stay dictionary-encoded.

        A column that the schema has gained since the part was written is null.
        """
        rows = self.spec.no_rows
        with suppress(FileNotFoundError), _opened(self.path(part), dictionary) as file:
            rows = file.read(columns, use_threads=False)
        if rows.num_columns:  # without any, this would lose the number of rows
            rows = rows.replace_schema_metadata()
        names = list(dict.fromkeys(columns or [*self.spec.schema.names, *rows.column_names]))
        for name in set(names) - set(rows.column_names):
            rows = rows.append_column(name, pa.nulls(len(rows), self.spec.schema.field(name).type))
        return rows.select(names)

    def read(self, columns: Sequence[str] | None = None, parts: Iterable[str] | None = None) -> pa.Table:
        """Return some parts, or all, as one table."""
        names = list(self.parts() if parts is None else parts) or [NO_PART]
        return pa.concat_tables([self.read_part(part, columns) for part in names], promote_options="default")

    @contextmanager
    def open_parts(self, parts: Iterable[str]) -> Iterator[list[IO[bytes]]]:
        """Check and open those of the parts that exist. An open file stays whole if a writer replaces it."""
        with ExitStack() as stack:
            files: list[IO[bytes]] = []
            for path in map(self.path, parts):
                with suppress(FileNotFoundError), naming_damage(path):
                    _check(path)
                    files.append(stack.enter_context(path.open("rb", buffering=0)))
            yield files

    def has_values(self, part: str, column: str) -> bool:
        """Return whether a part has anything but nulls in a column."""
        values = self.read_part(part, [column])[column]
        return values.null_count < len(values)

    def row_count(self) -> int:
        """Count the rows of all parts, without reading them."""
        return sum(_row_count(self.path(part), version) for part, version in self.versions().items())

    def write_part(self, part: str, rows: pa.Table) -> bool:
        """Make `rows` the part's content, and return whether that changed it. Hold the table's lock."""
        path = self.path(part)
        exists = path.exists()
        # Opening it first keeps a damaged or newer file from being overwritten.
        if exists:
            _row_count(path, self.version(part))
        if not rows.num_rows:
            with writing(path):
                if exists and self.spec.is_only_copy:
                    self._emptied_mark(part).touch()
                path.unlink(missing_ok=True)
            self.create()
            return exists
        if not self._replace(part, rows):
            return False
        self.path(NO_PART).unlink(missing_ok=True)
        self._emptied_mark(part).unlink(missing_ok=True)
        return True

    def was_emptied(self, part: str) -> bool:
        """Return whether a part is missing because its last row was removed, and not because it was lost."""
        return self._emptied_mark(part).exists()

    def _emptied_mark(self, part: str) -> Path:
        """Return the path of the file which marks that a part's last row was removed."""
        return self.folder / f".{part}.emptied"

    def write(self, parts: Mapping[str, pa.Table]) -> bool:
        """Make `parts` the whole table, and return whether that changed it."""
        gone = dict.fromkeys(self.parts(), self.spec.no_rows)
        changed = [self.write_part(part, rows) for part, rows in {**gone, **parts}.items()]
        self.create()
        return any(changed)

    def add_new_columns(self) -> None:
        """Rewrite the parts that lack a column, since other programs need the same columns in each.

        Only a table that is never recomputed needs this.
        """
        for part in self.parts():
            with _opened(self.path(part)) as file:
                missing = set(self.spec.schema.names) - set(file.schema_arrow.names)
            if missing:
                self.write_part(part, self.read_part(part))

    def create(self) -> None:
        """Give a table without rows an empty part, so that readers can open its folder."""
        with locked(self.folder / ".lock"):
            if self.parts():
                self.path(NO_PART).unlink(missing_ok=True)
            else:
                self._replace(NO_PART, self.spec.no_rows)

    def _replace(self, part: str, rows: pa.Table) -> bool:
        """Write the part's file and list it in the manifest, unless it holds these very bytes."""
        content = _encode(rows)
        version = hash_of(content)
        if version == self.version(part):
            return False
        with staged(self.path(part), content) as temporary:
            self._manifest.add(self.path(part), version, file_stamp(temporary))
            move_into_place(temporary, self.path(part))
        return True


class Warehouse:
    """All of a home's tables, with the locks and the notes that belong to them."""

    def __init__(self, data_folder: Path) -> None:
        self.folder = data_folder / "warehouse"
        self.state_folder = data_folder / "state"

    def table(self, spec: TableSpec) -> StoredTable:
        """Return the table that a declaration describes."""
        return StoredTable(self.folder / spec.name, spec)

    def lock(self, name: str) -> AbstractContextManager[None]:
        """Return the lock of that name, which lets one writer in at a time. Readers take no lock."""
        return locked(self.state_folder / "locks" / f"{name}.lock")

    def is_busy(self) -> bool:
        """Return whether some writer holds a lock right now."""
        return any(is_locked(path) for path in (self.state_folder / "locks").glob("*.lock"))

    def state(self, name: str, kind: type[State]) -> StateFile[State]:
        """Return the file that keeps notes of this kind under that name."""
        return StateFile(self.state_folder / f"{name}.json", kind)

    def verify(self) -> list[Path]:
        """Raise StorageError for a file that is damaged or too new. Return those that the manifest lacks.

        Only files that were touched since they were listed are read, as after a copy of the home.
        """
        manifest = manifest_of(self.folder)
        folders = self.folder.glob("*/")
        paths = [folder / f"{part}.parquet" for folder in folders for part in _parts_in(folder)]
        unlisted = [path for path in paths if not manifest.is_listed(path)]
        for path in unlisted:
            with suppress(FileNotFoundError), naming_damage(path):
                _check(path)
        return unlisted


def _parts_in(folder: Path) -> list[str]:
    """Return the names of the Parquet files in a folder, sorted."""
    try:
        names = os.listdir(folder)  # noqa: PTH208 - called in pickers' hot loops
    except (FileNotFoundError, NotADirectoryError):
        return []
    return sorted(name[:-8] for name in names if name.endswith(".parquet") and name[0] not in "._")


def _encode(rows: pa.Table) -> memoryview:
    """Return the rows as the bytes of a Parquet file."""
    floats = {field.name for field in rows.schema if pa.types.is_floating(field.type)}
    texts = [field.name for field in rows.schema if field.type == TEXT and field.name not in _MOSTLY_DISTINCT]
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        rows.schema,
        # Prices and returns barely compress, and unpacking them would be most of a read's time.
        compression={name: "none" if name in floats else "snappy" for name in rows.column_names},
        use_dictionary=[name for name in texts if rows[name].null_count < len(rows)],
        write_statistics=[name for name in ("ticker", "date") if name in rows.column_names],
        store_schema=False,
    ) as writer:
        writer.write_table(rows.combine_chunks())  # so that equal rows give equal bytes
        writer.add_key_value_metadata({_VERSION_KEY: str(FORMAT_VERSION)})
    return memoryview(sink.getvalue())


@contextmanager
def _opened(path: Path, dictionary: Sequence[str] = ()) -> Iterator[pq.ParquetFile]:
    """Open a part for reading, once it has passed `_check`."""
    with naming_damage(path):
        _check(path)
        with pq.ParquetFile(path, read_dictionary=dictionary) as file:
            yield file


def _check(path: Path) -> None:
    """Raise an error if the file is damaged, too new, or another program's.

    An untouched file is hashed once.
    """
    status = path.stat()
    state = (status.st_ino, status.st_size, status.st_ctime_ns)
    if _sound.get(path) == state:
        return
    version = content_hash(path)
    listed = manifest_of(path.parent.parent).hashes_of(path)
    if version not in listed:
        written_as = (pq.read_metadata(path).metadata or {}).get(_VERSION_KEY, b"")
        if not written_as.isdigit():
            raise StorageError(f"{path} was not written by reflection-assets. Move it out of the warehouse.")
        refuse_newer(path, int(written_as))
        if listed:
            raise OSError(f"{MANIFEST_NAME} does not list its content")
    if time.time_ns() - status.st_ctime_ns > COARSE_NS:
        _sound[path] = state


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    """Turn a failure to read the file into a StorageError that names it and the remedy."""
    try:
        yield
    except FileNotFoundError:
        raise
    except PermissionError as error:
        raise StorageError(f"{path} cannot be read: permission denied.") from error
    except (pa.ArrowException, OSError, UnicodeError) as error:
        is_source = path.parent.name == "decision_entries"
        outcome = "restores what its sources still hold" if is_source else "rebuilds it"
        raise StorageError(
            f"{path} is damaged ({str(error).splitlines()[0][:120]}). Nothing was overwritten. "
            f"Restore it, or move it away, and the next run {outcome}."
        ) from error


@lru_cache(maxsize=4096)
def _row_count(path: Path, version: str) -> int:
    """Count the rows of one version of a part. The version is only part of the cache's key."""
    with suppress(FileNotFoundError), _opened(path) as file:
        return file.metadata.num_rows
    return 0
