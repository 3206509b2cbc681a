"""What this disk keeps of a bucket: each object that is in use, and the copies of the home made from them.

Deleting it loses nothing, but stops a run that is under way. Hold `Cache.lock` for everything else here.
"""

import json
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import NamedTuple

from reflection_assets.bucket.layout import Version, is_ours, is_scratch
from reflection_assets.bucket.objects import Listed, Objects, side_by_side
from reflection_assets.errors import StorageError
from reflection_assets.storage.disk import append_to_file, file_stamp, locked, replace_file, writing
from reflection_assets.storage.manifest import MANIFEST_NAME, hash_of

_ROLES = ("read", "write")


class Piece(NamedTuple):
    """An object that is all of a file, or an append to it."""

    id: str  # stands for this very content
    key: str  # its path in the bucket
    size: int
    saved_at: float | None = None
    hash: str | None = None

    @classmethod
    def of_version(cls, version: Version) -> "Piece":
        """Return the piece for a version of one of our files."""
        return cls(version.name, version.key, version.size, hash=version.hash)

    @classmethod
    def of_listed(cls, listed: Listed) -> "Piece":
        """Return the piece for a user's file or an append."""
        return cls(
            hash_of(f"{listed.path}\0{listed.tag}".encode()), listed.path, listed.size, listed.saved_at
        )


class Append(NamedTuple):
    """Some bytes that belong at the end of a file."""

    path: str
    made_at: int  # in nanoseconds
    content: bytes

    def packed(self) -> bytes:
        """Return the append as it is stored: a line that says where it belongs, and then its content."""
        return json.dumps({"path": self.path, "made_at": self.made_at}).encode() + b"\n" + self.content

    @classmethod
    def unpack(cls, stored: bytes) -> "Append":
        """Read a stored append."""
        heading, _, content = stored.partition(b"\n")
        return cls(**json.loads(heading), content=content)


class Cache:
    """The folder in which this disk keeps one home's objects."""

    def __init__(self, objects: Objects) -> None:
        usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "reflection-assets"
        caches = Path(os.environ.get("REFLECTION_CACHE") or usual).expanduser().resolve()
        self.folder = caches / hash_of(objects.url.encode())
        self._objects = objects
        self._pieces = self.folder / "objects"
        with writing(self.folder):
            self.folder.mkdir(mode=0o700, exist_ok=True)  # the bucket may be closed to this machine's others

    def lock(self) -> AbstractContextManager[None]:
        """Return the lock that the processes of this disk share."""
        return locked(self.folder / "cache.lock")

    def path(self, piece: Piece) -> Path:
        """Return the file that holds a piece."""
        return self._pieces / Path(piece.id).name

    def fetch(self, pieces: Sequence[Piece]) -> None:
        """Download those of the pieces that are not here yet."""
        side_by_side(self._download, {piece for piece in pieces if not self._holds(piece)})

    def keep(self, piece: Piece, content: bytes) -> None:
        """Keep the content of a piece."""
        replace_file(self.path(piece), content, durable=False)
        if piece.saved_at:  # a price file's date tells whether its last bar was final
            os.utime(self.path(piece), (piece.saved_at, piece.saved_at))

    def prune(self, also_used: Sequence[Piece]) -> None:
        """Delete the pieces that no copy is made from, but for these."""
        notes = [Copy(self, role).notes() for role in _ROLES]
        used = {piece for own in notes for note in own.values() for piece in note.pieces}
        used |= {piece.id for piece in also_used}
        for path in self._pieces.glob("*"):
            if path.name not in used:
                path.unlink()

    def _holds(self, piece: Piece) -> bool:
        """Return whether a piece is here in full. Pieces are not synced, so a power cut may empty one."""
        return self.path(piece).is_file() and self.path(piece).stat().st_size == piece.size

    def _download(self, piece: Piece) -> None:
        """Get one piece, and check it if its hash is known."""
        content, _ = self._objects.get(piece.key)
        if piece.hash not in (None, hash_of(content)):
            raise StorageError(f"{self._objects.url}/{piece.key} is damaged. Restore it from a backup.")
        self.keep(piece, content)


class Note(NamedTuple):
    """What a file of a copy was made from, and its stamp just after."""

    pieces: list[str]
    stamp: str


Recipe = tuple[Piece | None, Sequence[Piece]]  # a file as it is stored, if it is, and the appends to it


class Copy:
    """A folder with the home's files. Readers share one, and the holder of the lease has another."""

    def __init__(self, cache: Cache, role: str) -> None:
        self.root = cache.folder / role
        self._cache = cache
        self._notes_file = cache.folder / f"{role}.json"

    def notes(self) -> dict[str, Note]:
        """Return the note on each file. Without one, a file is made anew."""
        with suppress(FileNotFoundError, ValueError):
            return {path: Note(*note) for path, note in json.loads(self._notes_file.read_bytes()).items()}
        return {}

    def save_notes(self, notes: Mapping[str, Note]) -> None:
        """Write the notes."""
        replace_file(self._notes_file, json.dumps(notes).encode(), durable=False)

    def stamps(self) -> dict[str, str]:
        """Return the stamp of each file that belongs in the bucket, by its path in the home."""
        found: dict[str, str] = {}
        for folder, _, names in os.walk(self.root):
            prefix = f"{Path(folder).relative_to(self.root).as_posix()}/".removeprefix("./")
            found |= {prefix + name: file_stamp(f"{folder}/{name}") for name in names}
        return {path: stamp for path, stamp in found.items() if not is_scratch(path)}

    def update(self, recipes: Mapping[str, Recipe], covers: Callable[[str], bool]) -> bool:
        """Make the files that `covers` picks what the recipes say, and return whether any changed.

        Every piece is fetched before any file is touched. Whatever was written here and never committed goes.
        """
        notes, stamps = self.notes(), self.stamps()
        wanted = {path: Note(_ids(recipe), stamps.get(path, "")) for path, recipe in recipes.items()}
        stale = [path for path in wanted if notes.get(path) != wanted[path]]
        gone = [path for path in {*stamps, *notes} - recipes.keys() if covers(path)]
        self._cache.fetch([piece for path in stale for piece in _pieces(recipes[path])])
        # The manifest goes first, so that a reader of a new part finds it listed.
        for path in sorted(stale, key=lambda path: not path.endswith(MANIFEST_NAME)):
            notes[path] = self._make(path, recipes[path], notes.get(path), stamps.get(path))
        for path in gone:
            (self.root / path).unlink(missing_ok=True)
            notes.pop(path, None)
        if stale or gone:
            self.save_notes(notes)
        return bool(stale or gone)

    def _make(self, path: str, recipe: Recipe, note: Note | None, stamp: str | None) -> Note:
        """Write one file.

        One that only lacks the last appends gets those, so its readers need not start over.
        """
        target = self.root / path
        if ".." in target.parts or not target.is_relative_to(self.root):
            raise StorageError(f"The bucket lists a file outside the home: {path!r}.")
        stored, appends = recipe
        ids = _ids(recipe)
        if note and note.stamp == stamp and ids[: len(note.pieces)] == note.pieces:
            self._extend(target, _pieces(recipe)[len(note.pieces) :])
        else:
            temporary = target.with_name(f".{target.name}.tmp")
            with writing(target):
                temporary.unlink(missing_ok=True)
                if stored:
                    is_ever_appended_to = bool(appends) or not is_ours(path) or path.endswith(".jsonl")
                    (shutil.copy2 if is_ever_appended_to else _link)(self._cache.path(stored), temporary)
                self._extend(temporary, appends)
                temporary.replace(target)
        return Note(ids, file_stamp(target))

    def _extend(self, file: Path, appends: Sequence[Piece]) -> None:
        """Add appends to a file, the first on a line of its own."""
        if appends:
            contents = [Append.unpack(self._cache.path(piece).read_bytes()).content for piece in appends]
            append_to_file(file, b"".join([_gap_after(file), *contents]), durable=False)


def _pieces(recipe: Recipe) -> list[Piece]:
    """Return all the pieces of a file, in order."""
    stored, appends = recipe
    return [stored, *appends] if stored else [*appends]


def _ids(recipe: Recipe) -> list[str]:
    """Return the ids of all the pieces of a file, in order."""
    return [piece.id for piece in _pieces(recipe)]


def _gap_after(file: Path) -> bytes:
    """Return the line break that a file lacks at its end, as one does that an editor has saved."""
    with suppress(OSError), file.open("rb") as opened:
        opened.seek(-1, os.SEEK_END)
        return b"" if opened.read() == b"\n" else b"\n\n"
    return b""


def _link(source: Path, target: Path) -> None:
    """Give a file a second name, or copy it where the disk has no links."""
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copy2(source, target)
