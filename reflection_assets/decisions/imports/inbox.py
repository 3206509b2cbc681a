"""Which files of the inbox are whole and ready to be read."""

import os
import signal
import sys
import time
from pathlib import Path

SETTLE_SECONDS = 2.0
_IN_TRANSIT = (".part", ".partial", ".crdownload", ".download", ".filepart", ".tmp")
_LEFT_BY_PROGRAMS = (".lock", "~", "-wal", "-shm", "thumbs.db", "desktop.ini")


def inbox_files(inbox: Path) -> list[Path]:
    """Return the files in the inbox and its folders, without hidden, unfinished and helper files."""

    def is_ignored(path: Path) -> bool:
        is_hidden = any(part.startswith((".", "~$")) for part in path.relative_to(inbox).parts)
        is_temporary = path.name.lower().endswith(_IN_TRANSIT + _LEFT_BY_PROGRAMS)
        return is_hidden or is_temporary or path.stem.lower() == "readme"

    return sorted(path for path in inbox.rglob("*") if path.is_file() and not is_ignored(path))


def seconds_until_settled(path: Path) -> float:
    """Return how long to wait for a file, since one that changed a moment ago may still be growing."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return SETTLE_SECONDS
    age = time.time() - status.st_mtime
    return SETTLE_SECONDS - age if 0 <= age < SETTLE_SECONDS else 0


def is_settled(path: Path) -> bool:
    """Return whether a file is whole: it has not just changed, and nobody is writing to it."""
    return not seconds_until_settled(path) and not _is_open_for_writing(path)


def _is_open_for_writing(path: Path) -> bool:
    """Return whether some process has the file open for writing, as far as the system tells.

    This catches a copy that has stalled: Linux grants no read lease on a file that has a writer.
    """
    if sys.platform != "linux":
        return False
    import fcntl

    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError:
        return False
    try:
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)  # the default, SIGIO, would end us
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except BlockingIOError:
        return not _on_network_disk(descriptor)
    except OSError:
        return False
    finally:
        os.close(descriptor)
    return False


def _on_network_disk(descriptor: int) -> bool:
    """Return whether a file is on NFS or SMB, which refuse leases with the same error, writer or not."""
    device = os.fstat(descriptor).st_dev
    for mount in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines():
        place, _, file_system = mount.partition(" - ")
        if f"{os.major(device)}:{os.minor(device)}" in place.split():
            return file_system.startswith(("nfs", "cifs", "smb"))
    return False
