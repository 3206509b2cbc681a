"""The requests to a bucket. Their failures become errors that name the cause and show no credential."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any, NamedTuple, TypeVar

from reflection_assets.errors import StorageError, needing_extra

Item = TypeVar("Item")
Result = TypeVar("Result")

_AT_A_TIME = 16
_RETRIES: Any = {
    "max_retries": 5,
    "retry_timeout": timedelta(seconds=60),
    "backoff": {"init_backoff": timedelta(seconds=0.2), "max_backoff": timedelta(seconds=5), "base": 2},
}
_CHECK_ACCESS = (
    "Check the credentials in the environment, and that they may read, list, write and delete there."
)


class BucketError(StorageError):
    """The bucket is down, or refuses us."""


class Missing(BucketError):
    """There is no such object."""


class Conflict(BucketError):
    """A conditional write was refused, because someone else was first."""


class Listed(NamedTuple):
    """An object, as the bucket describes it."""

    path: str
    tag: str  # its ETag, which changes with its content
    size: int
    saved_at: float  # in seconds


Condition = Mapping[str, str]  # says which version of an object a write may replace. Empty means none.


class Objects:
    """The objects under one URL. The credentials and the endpoint come from the environment."""

    def __init__(self, url: str) -> None:
        with needing_extra("cloud", "A home in a bucket"):
            import obstore

        self.url = url
        self._failures = obstore.exceptions
        with self._asking("open it"):
            self._store = obstore.store.from_url(url, retry_config=_RETRIES)

    def get(self, path: str) -> tuple[bytes, Condition]:
        """Return an object's content, and the condition for replacing this very version of it."""
        with self._asking(f"read {path}"):
            reply = self._store.get(path)
            condition = _condition(reply.meta)
            return bytes(reply.bytes()), condition

    def find(self, path: str) -> Listed | None:
        """Describe one object, or return None if there is none."""
        with suppress(Missing), self._asking(f"read {path}"):
            return _listed(self._store.head(path))
        return None

    def condition_of(self, path: str) -> Condition:
        """Return the condition for replacing the object as it is now, or for creating it."""
        with suppress(Missing), self._asking(f"read {path}"):
            return _condition(self._store.head(path))
        return {}

    def put(self, path: str, content: bytes, condition: Condition | None = None) -> Condition:
        """Write an object, and return the condition for replacing it.

        An unmet `condition` raises Conflict.
        """
        mode: Any = "overwrite" if condition is None else dict(condition) or "create"
        with self._asking(f"write {path}"):
            return _condition(self._store.put(path, content, mode=mode, use_multipart=False))

    def copy(self, source: str, target: str) -> None:
        """Copy an object within the bucket, without moving its content here."""
        with self._asking(f"write {target}"):
            self._store.copy(source, target)

    def delete(self, paths: Iterable[str]) -> None:
        """Delete those of the objects that exist."""

        def delete_one(path: str) -> None:
            with suppress(Missing), self._asking(f"delete {path}"):
                self._store.delete(path)

        if paths := list(paths):
            try:
                with self._asking(f"delete {paths[0]}"):
                    self._store.delete(paths)
            except Missing:  # Google and Azure stop at an object that is gone
                side_by_side(delete_one, paths)

    def under(self, folder: str) -> list[Listed]:
        """List the objects in a folder and in all below it."""
        with self._asking(f"list {folder}"):
            return list(map(_listed, self._store.list(folder, chunk_size=1000).collect()))

    def within(self, folder: str) -> tuple[list[Listed], list[str]]:
        """List the objects and the folders that lie directly in a folder. The home itself is ""."""
        with self._asking(f"list {folder or 'its files'}"):
            found = self._store.list_with_delimiter(folder or None)
            return list(map(_listed, found["objects"])), list(found["common_prefixes"])

    @contextmanager
    def _asking(self, action: str) -> Iterator[None]:
        """Turn the library's errors into ours.

        Their text is not passed on, since a server may quote the key or the token that it was sent.
        """
        try:
            yield
        except (self._failures.AlreadyExistsError, self._failures.PreconditionError):
            raise Conflict(f"{self.url}: cannot {action}, as another writer was first.") from None
        except (self._failures.BaseError, OSError, ValueError) as error:
            is_missing = isinstance(error, FileNotFoundError) and "NoSuchBucket" not in str(error)
            message = f"{self.url}: cannot {action}. {_cause(str(error))} What was stored before is whole."
            raise (Missing if is_missing else BucketError)(message) from None


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Return what `work` gives for each item, with several requests under way. A failure cancels the rest."""
    with ThreadPoolExecutor(_AT_A_TIME) as pool:
        return list(pool.map(work, items))


def _cause(said: str) -> str:
    """Word the cause of a failed request, and its remedy, from the library's own text."""
    status = re.search(r"status code: (\d{3})", said)
    code = re.search(r"<Code>(\w{1,60})</Code>", said)
    if status:
        answer = f"The server answered {status[1]}{f' ({code[1]})' if code else ''}."
        remedies = {"401": _CHECK_ACCESS, "403": _CHECK_ACCESS, "404": "Check the bucket's name."}
        usual = "Try again later." if status[1] >= "500" else "Check the region and the endpoint."
        return f"{answer} {remedies.get(status[1], usual)}"
    if re.search(r"(?i)credential|token request|169\.254\.|metadata", said):
        return "No credentials were found. Set them in the environment, as AWS_ACCESS_KEY_ID is for S3."
    if "builder error" in said:
        return "The endpoint is refused. One that starts with http:// needs AWS_ALLOW_HTTP=true."
    if "HTTP error" in said:
        return "The server cannot be reached, or its answer broke off. Check the network and the endpoint."
    return "The client refuses its settings or the server's answer. Check the region and the endpoint."


def _listed(meta: Any) -> Listed:
    """Convert the library's description of an object."""
    return Listed(meta["path"], plain_tag(meta), meta["size"], meta["last_modified"].timestamp())


def _condition(meta: Any) -> Condition:
    """Return the fields by which a write names the version that it replaces."""
    return {name: meta[name] for name in ("e_tag", "version") if meta.get(name)}


def plain_tag(meta: Any) -> str:
    """Return the ETag of a description or a condition without its quotes, which some listings leave out."""
    return (meta.get("e_tag") or "").strip('"')
