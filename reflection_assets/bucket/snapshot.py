"""Finds out what a home in a bucket consists of at one moment."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from reflection_assets.bucket.cache import Append, Cache, Piece, Recipe
from reflection_assets.bucket.layout import (
    APPENDS,
    CONFIG,
    STAMPS,
    STORE,
    Head,
    Index,
    is_ours,
    is_scratch,
    lies_in,
)
from reflection_assets.bucket.objects import Listed, Objects, side_by_side
from reflection_assets.errors import InputError, StorageError
from reflection_assets.storage.manifest import content_hash


@dataclass(frozen=True)
class Snapshot:
    """One committed version of a home, with the user's files and the appends that have come since."""

    index: Index
    plain: dict[str, Listed]  # the files that the index does not govern
    recipes: dict[str, Recipe]
    taken_appends: list[Piece]  # those that their files already hold, and that are not deleted yet


def take_snapshot(objects: Objects, cache: Cache, head: Head, only: Sequence[str] | None = None) -> Snapshot:
    """Return what the home holds under this head. `only` names the user's files to look at, if not all.

    Before the first commit, our files are the plain ones too, so a home that was copied into a bucket opens.
    """
    index = Index()
    if head.index:
        cache.fetch([piece := Piece.of_version(head.index)])
        index = Index.unpack(cache.path(piece).read_bytes())
    # An append is deleted only once its file holds it, so listing the appends first misses none.
    appends = list(map(Piece.of_listed, objects.under(APPENDS)))
    if only is None or not head.index:
        listed = _walk(objects, "", with_ours=not head.index)
    else:
        listed = list(filter(None, side_by_side(objects.find, only)))
    plain = {one.path: one for one in listed}
    stored = {path: Piece.of_listed(one) for path, one in plain.items()}
    stored |= {path: Piece.of_version(version) for path, version in index.files.items()}

    recipes: dict[str, Recipe] = {path: (piece, []) for path, piece in stored.items()}
    taken = []
    for path, own in _by_file(objects, cache, appends).items():
        file_hash = ""
        if path in stored and any(piece.id in index.taken for piece in own):
            cache.fetch([stored[path]])
            file_hash = content_hash(cache.path(stored[path]))
        taken += [piece for piece in own if index.taken.get(piece.id) == file_hash]
        waiting = [piece for piece in own if index.taken.get(piece.id) != file_hash]
        if waiting:
            recipes[path] = (stored.get(path), waiting)
    return Snapshot(index, plain, recipes, taken)


def require_home(objects: Objects) -> None:
    """Raise InputError unless a home lies under the URL. A mistyped one must not pass for an empty home."""
    if objects.find(CONFIG) is None:
        objects.within("")  # a missing bucket has an error of its own
        raise InputError(
            f"There is no home at {objects.url}: it has no {CONFIG}. Check the URL, or write a home there "
            f"with `reflection-assets --home {objects.url} init`."
        )


def _walk(objects: Objects, folder: str, *, with_ours: bool) -> list[Listed]:
    """List the plain files in a folder and below it, without asking about the thousands in our folders."""
    if folder not in ("", "data"):
        found = objects.under(folder)
    else:
        found, folders = objects.within(folder)
        for inner in folders:
            if not (lies_in(inner, STORE, STAMPS) or is_scratch(inner)) and (with_ours or not is_ours(inner)):
                found += _walk(objects, inner, with_ours=with_ours)
    return [one for one in found if not is_scratch(one.path) and not _marks_a_folder(one)]


def _marks_a_folder(listed: Listed) -> bool:
    """Return whether an object is one of the empty ones by which web consoles make a folder."""
    return not listed.size and "." not in listed.path.rpartition("/")[2]


def _by_file(objects: Objects, cache: Cache, appends: list[Piece]) -> dict[str, list[Piece]]:
    """Download the appends, and return those of each file in the order in which they were made."""
    cache.fetch(appends)
    read = {}
    for piece in appends:
        try:
            read[piece] = Append.unpack(cache.path(piece).read_bytes())
        except (ValueError, TypeError):
            raise StorageError(
                f"{objects.url}/{piece.key} is damaged, or is not ours. Move it away."
            ) from None
    by_file = defaultdict(list)
    for piece in sorted(appends, key=lambda piece: (piece.saved_at, read[piece].made_at)):
        by_file[read[piece].path].append(piece)
    return by_file
