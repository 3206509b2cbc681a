"""Writes that a crash cannot tear, and locks that a crash cannot leak."""

import errno
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from reflection_assets.errors import StorageError

logger = logging.getLogger(__name__)

# File times are coarse. What changed this recently may change again unseen.
COARSE_NS = 50_000_000
_READ_ONLY = "That place is read-only for this user. Make it writable, or choose another."
_ADVICE = {
    errno.ENOSPC: "The disk is full. Free some space and run again.",
    errno.EFBIG: "The file would pass the size that this disk or user allows.",
    errno.EDQUOT: "The disk quota is used up. Free some space and run again.",
    **dict.fromkeys([errno.EROFS, errno.EACCES, errno.EPERM], _READ_ONLY),
}


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Make the folder of `path`, and turn a failed write within the block into a StorageError."""
    try:
        if not path.parent.is_dir():
            path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        advice = _ADVICE.get(error.errno or 0, "")
        message = f"Cannot write {path}: {error.strerror or error}. Nothing was overwritten. {advice}"
        raise StorageError(message.strip()) from error


@contextmanager
def staged(
    path: Path, content: bytes | memoryview, *, durable: bool = True, suffix: str = "tmp"
) -> Iterator[Path]:
    """Write a temporary file beside `path` for the block to move into place.

    The caller holds the lock that guards this `suffix`. The file's name starts with a dot, so Parquet readers
    skip it, and is fixed, so crashes leave no pile of them.
    """
    temporary = path.with_name(f".{path.name}.{suffix}")
    try:
        with writing(path):
            with temporary.open("wb") as file:
                file.write(content)
                file.flush()
                if durable:
                    os.fsync(file.fileno())
            with suppress(FileNotFoundError, PermissionError):
                before = path.stat()
                temporary.chmod(before.st_mode)
                if os.name == "posix":  # a run as root must not lock the file's owner out
                    os.chown(temporary, before.st_uid, before.st_gid)
            yield temporary
    finally:
        with suppress(OSError):
            temporary.unlink()


def replace_file(path: Path, content: bytes | memoryview, *, durable: bool = True) -> None:
    """Replace the file's content in one atomic step. If `durable`, it is synced first."""
    with staged(path, content, durable=durable) as temporary:
        move_into_place(temporary, path)


def publish(path: Path, content: str | bytes | None) -> None:
    """Make `content` the content of a report or a page, touching it only if that differs. None removes it."""
    encoded = content.encode(errors="replace") if isinstance(content, str) else content
    if encoded is None:
        if path.exists():
            with writing(path):
                path.unlink()
    elif not path.is_file() or path.read_bytes() != encoded:
        # Not synced, as a backfill writes thousands. One that a power cut empties is redone.
        replace_file(path, encoded, durable=False)


def move_into_place(temporary: Path, path: Path) -> None:
    """Rename a temporary file to `path`. It tries a few times, since on Windows a reader blocks it."""
    for pause in (0.01, 0.05, 0.25):
        with suppress(PermissionError):
            temporary.replace(path)
            return
        time.sleep(pause)
    temporary.replace(path)


def append_to_file(path: Path, content: bytes, *, durable: bool = True) -> None:
    """Append all of `content` or none of it. The caller holds the lock that guards `path`."""
    with writing(path), path.open("ab", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        try:
            rest = memoryview(content)
            while rest:
                rest = rest[file.write(rest) :]
            if durable:
                os.fsync(file.fileno())
        except OSError:
            file.truncate(size)
            raise


def file_stamp(path: str | Path) -> str:
    """Return a text that changes whenever the file does, without reading it. It is empty for no file."""
    try:
        status = os.stat(path)  # noqa: PTH116 - called in pickers' hot loops, with plain strings
    except (FileNotFoundError, NotADirectoryError):
        return ""
    return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}"


def is_same_file(one: str, other: str) -> bool:
    """Return whether two stamps are of one file, which may have grown but was not replaced."""
    return one.partition("-")[0] == other.partition("-")[0]


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock file `path` during the block.

    The system frees it if the process dies. A thread that holds it must not ask for it again.
    """
    lock = FileLock(path)
    with writing(path):
        try:
            lock.acquire(timeout=5, poll_interval=0.002)
        except Timeout:
            logger.info("Waiting for another run to release %s", path.name)
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


def is_locked(path: Path) -> bool:
    """Return whether someone holds the lock file right now."""
    try:
        with FileLock(path, timeout=0):
            return False
    except Timeout:
        return True
