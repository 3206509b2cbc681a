"""A home in a bucket, for the one run or command that holds its lease."""

import threading
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from reflection_assets.bucket.cache import Note, Piece
from reflection_assets.bucket.layout import CONFIG, STAMPS, TABLES, VERSIONS, Index, Version, is_ours, lies_in
from reflection_assets.bucket.lease import Lease, LeaseLost
from reflection_assets.bucket.objects import BucketError, Conflict, Listed, plain_tag, side_by_side
from reflection_assets.bucket.reader import Reader
from reflection_assets.bucket.snapshot import require_home, take_snapshot
from reflection_assets.errors import StorageError
from reflection_assets.storage.disk import append_to_file, locked, replace_file
from reflection_assets.storage.manifest import content_hash, hash_of

_open: dict[tuple[int, str], "Writer"] = {}  # by thread and URL


def open_writer(url: str) -> "Writer | None":
    """Return the writer that this thread has open on a home, if it has one."""
    return _open.get((threading.get_ident(), url))


@contextmanager
def writing_to(url: str, *, must_exist: bool = True) -> Iterator["Writer"]:
    """Hold the home's lease during the block, and commit at its end. A block within one only commits.

    A block that fails is committed too, since every step leaves a home that the next run can go on from.
    """
    if writer := open_writer(url):
        with writer.committing():
            yield writer
        return
    writer = Writer(url)
    if must_exist:
        require_home(writer.objects)
    key = (threading.get_ident(), url)
    with locked(writer.cache.folder / "write.lock"), writer.holding_lease(), writer.committing():
        _open[key] = writer
        try:
            yield writer
        finally:
            del _open[key]


class Writer(Reader):
    """The writer's copy of a home. Nobody sees what is changed in it until `commit`."""

    role = "write"

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self._lease = Lease(self.objects, self.cache.folder / "last_lease")
        self._index = Index()
        self._plain: dict[str, Listed] = {}
        self._notes: dict[str, Note] = {}
        self._appends: dict[str, list[Piece]] = defaultdict(list)  # by file, those that the copy holds
        self._failure: BucketError | None = None
        self._marker = self.copy.root / "whole.lock"  # goes with the copy, if someone clears the cache

    @contextmanager
    def holding_lease(self) -> Iterator[None]:
        """Take the lease, finish what its last holder left undone, and bring the copy up to date."""
        found = self._lease.take()
        is_tidy = False
        try:
            with self.cache.lock():
                snapshot = take_snapshot(self.objects, self.cache, found)
                self.copy.update(snapshot.recipes, covers=lambda path: True)
                self._notes = self.copy.notes()
                replace_file(self._marker, b"", durable=False)
                self.cache.prune([Piece.of_version(found.index)] if found.index else [])
            self._index, self._plain = snapshot.index, snapshot.plain
            self._appends.update({path: [*own] for path, (_, own) in snapshot.recipes.items() if own})
            self._delete(piece.key for piece in snapshot.taken_appends)
            if found.is_tidy:
                self._publish(self._altered_tables())
            else:
                self._finish_last_commit()
            is_tidy = True
            yield
        finally:
            self._lease.give_back(is_tidy=is_tidy and not self._failure)

    @contextmanager
    def committing(self) -> Iterator[None]:
        """Commit at the end of the block, unless it is interrupted."""
        try:
            yield
        except Exception:
            if not self._failure:
                self.commit()
            raise
        self.commit()

    def pull(self, only: Sequence[str] | None, *, at_once: bool = True) -> None:
        """Do nothing, since no other writer can commit meanwhile."""

    def append(self, file: Path, content: bytes, claim: str | None = None) -> bool:
        """Add to a file of the copy, and store that in the bucket at once, without a commit.

        It is stored even if the lease is lost, since it may be paid for. The run then stops before it pays
        more.
        """
        append_to_file(file, content, durable=False)
        piece = self.send(file, content)
        self._appends[self.path_of(file)].append(piece)
        self._lease.require()
        return True

    def commit(self) -> None:
        """Make the copy the home's current version. If nothing has changed, no request is made."""
        if self._failure:
            raise self._failure
        stamps = self.copy.stamps()
        touched = [path for path, stamp in stamps.items() if self._is_touched(path, stamp)]
        gone = [path for path in self._notes if path not in stamps]
        if CONFIG in gone or not self._marker.exists():
            self._failure = BucketError(
                f"{self.cache.folder} was cleared during this run. {self.url} is unharmed. Run again."
            )
            raise self._failure
        if not (touched or gone or self._appends):
            return
        self._failure = BucketError(f"{self.url}: a commit was cut short. The next run goes on from there.")
        try:
            overwritten = self._commit(touched, gone, stamps)
        except BucketError as error:
            self._failure = LeaseLost(self.url) if self._lease.is_lost() else error
            raise self._failure from None
        self._failure = None
        if overwritten:
            replaced = f"{self.url}/{overwritten[0]} was replaced while this run worked on it."
            conflict = Conflict(f"{replaced} That version stays. Run again.")
            self._failure = LeaseLost(self.url) if self._lease.is_lost() else conflict
            raise self._failure

    def _is_touched(self, path: str, stamp: str) -> bool:
        """Return whether a file of the copy may differ from what is committed."""
        is_new = path not in self._notes or (is_ours(path) and path not in self._index.files)
        return is_new or path in self._appends or self._notes[path].stamp != stamp

    def _commit(self, touched: list[str], gone: list[str], stamps: dict[str, str]) -> list[str]:
        """Upload, replace the head, and then bring the plain files in line.

        Return those of the user's files that someone else has replaced meanwhile, and that stay as they are.
        """
        before, index_before = self._index, self._lease.head.index
        ours = list(filter(is_ours, touched))
        uploaded = dict(zip(ours, side_by_side(self._upload, ours), strict=True))
        files = {path: version for path, version in (before.files | uploaded).items() if path in stamps}
        hashes = {path: content_hash(self.copy.root / path) for path in self._appends}
        taken = {piece.id: hashes[path] for path, own in self._appends.items() for piece in own}
        if files != before.files or taken or not index_before:
            self._index = Index(files=files, gone=list(filter(is_ours, gone)), taken=taken)
            self._lease.renew(index=self._store(self._index.packed()))
            # Old versions go first, so that a writer that wakes late has none to copy over a new plain file.
            outdated = {*before.files.values(), index_before} - {*files.values()}
            self._delete([*(version.key for version in outdated if version), *self._index.gone])
            self._publish([path for path in ours if files[path] != before.files.get(path)])

        # The settings come last, since they are what makes a home of a new one.
        users = sorted(
            (path for path in [*touched, *gone] if not is_ours(path)), key=lambda path: path == CONFIG
        )
        overwritten = [path for path in users if not self._replace_users_file(path)]
        self._delete(
            piece.key for path, own in self._appends.items() if path not in overwritten for piece in own
        )
        self._appends.clear()
        for path in gone:
            del self._notes[path]
        for path in {*touched} - {*overwritten}:
            piece = Piece.of_version(files[path]) if is_ours(path) else Piece.of_listed(self._plain[path])
            self._notes[path] = Note([piece.id], stamps[path])
        with self.cache.lock():
            self.copy.save_notes(self._notes)
        return overwritten

    def _upload(self, path: str) -> Version:
        """Store one of our files, unless its committed version has the same content. Return its version."""
        content = (self.copy.root / path).read_bytes()
        committed = self._index.files.get(path)
        return committed if committed and committed.hash == hash_of(content) else self._store(content)

    def _store(self, content: bytes) -> Version:
        """Upload some content under a new name, and keep it in the cache for this disk's readers."""
        version = Version(f"{hash_of(content)}-{uuid.uuid4().hex[:12]}", len(content))
        self.objects.put(version.key, content)
        with suppress(StorageError):  # a reader may be pruning the cache, and can download it later
            self.cache.keep(Piece.of_version(version), content)
        return version

    def _replace_users_file(self, path: str) -> bool:
        """Write or delete one of the user's files as the copy has it.

        Return False if they changed it meanwhile.
        """
        self._lease.require()
        file = self.copy.root / path
        condition = self.objects.condition_of(path)
        if plain_tag(condition) != (self._plain[path].tag if path in self._plain else ""):
            return not file.exists()  # a newer file of that name is not the one to delete
        if not file.exists():
            self.objects.delete([path])
            self._plain.pop(path, None)
            return True
        content = file.read_bytes()
        try:
            written = self.objects.put(path, content, condition)
        except Conflict:
            return False
        self._plain[path] = Listed(path, plain_tag(written), len(content), file.stat().st_mtime)
        return True

    def _publish(self, paths: Iterable[str]) -> None:
        """Make the plain copies of these files."""
        shown = [path for path in paths if not lies_in(path, STAMPS)]
        side_by_side(lambda path: self.objects.copy(self._index.files[path].key, path), shown)

    def _delete(self, keys: Iterable[str]) -> None:
        """Delete objects, while the lease holds."""
        if keys := list(keys):
            self._lease.require()
            self.objects.delete(keys)

    def _altered_tables(self) -> list[str]:
        """Return the files of the tables whose plain copies someone has deleted or replaced."""
        sizes = {listed.path: listed.size for listed in self.objects.under(TABLES)}
        tables = {path: version for path, version in self._index.files.items() if lies_in(path, TABLES)}
        return [path for path, version in tables.items() if sizes.get(path) != version.size]

    def _finish_last_commit(self) -> None:
        """Delete what a writer that died had uploaded or outdated, and make every plain copy anew."""
        stored = {listed.path for listed in self.objects.under(VERSIONS)}
        self._lease.renew()  # so nothing that was listed can be a later writer's
        used = {version.key for version in (*self._index.files.values(), self._lease.head.index) if version}
        self._delete([*(stored - used), *self._index.gone])
        self._publish(self._index.files)
