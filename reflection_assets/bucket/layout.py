"""What lies where in a bucket.

The *user's* files, such as the settings, the inbox and the log, are plain objects that anyone may replace.

*Our* files are the tables, journals, reports and stamps. Each version of one is stored once, under a name
that is never used again, and an *index* lists the versions that belong together. The *head* names the
current index, so replacing the head commits them all at once. A *plain copy* of each then goes to the path
that it has in a folder, for other programs to read.

An *append* is an entry or a journal's line that must not wait for a commit. It is an object of its own until
a commit has taken it into its file.
"""

import gzip
from typing import NamedTuple

from pydantic import BaseModel

from reflection_assets.storage.schemas.spec import FORMAT_VERSION

CONFIG = "config.yaml"
STORE = "_store"
HEAD = f"{STORE}/head.json"
VERSIONS = f"{STORE}/versions"
APPENDS = f"{STORE}/appends"
TABLES = "data/warehouse"
STAMPS = "data/state"  # these have no plain copies
REPORTS = ("logs", "data/removed")  # a picker does without these
OUR_FOLDERS = (TABLES, "data/journal", STAMPS, *REPORTS)
_SCRATCH_FOLDERS = {".dagster", ".git", ".venv", "__pycache__"}


def lies_in(path: str, *folders: str) -> bool:
    """Return whether a path is one of these folders, or lies in one."""
    return f"{path}/".startswith(tuple(f"{folder}/" for folder in folders))


def is_ours(path: str) -> bool:
    """Return whether a path is one of our files, and not one of the user's."""
    return lies_in(path, *OUR_FOLDERS)


def is_scratch(path: str) -> bool:
    """Return whether a path is a lock, a half-written file or a cache, which stays on its own disk."""
    *folders, name = path.split("/")
    is_staged = name.startswith(".") and name.endswith((".tmp", ".new"))
    return is_staged or name.endswith(".lock") or bool(_SCRATCH_FOLDERS & {*folders, name})


class Version(NamedTuple):
    """One stored version of a file. Its name is its content hash, a dash, and a random part."""

    name: str
    size: int

    @property
    def key(self) -> str:
        """Its object's path in the home."""
        return f"{VERSIONS}/{self.name}"

    @property
    def hash(self) -> str:
        """Its content hash."""
        return self.name.partition("-")[0]


class Index(BaseModel):
    """What one commit consists of."""

    files: dict[str, Version] = {}
    gone: list[str] = []  # the files that this commit removed
    # For each append that it took in, the content hash of the file that holds it. The log is replaced only
    # after the commit, so the hash tells whether that happened.
    taken: dict[str, str] = {}

    def packed(self) -> bytes:
        """Return the index as it is stored."""
        return gzip.compress(self.model_dump_json().encode(), 6)

    @classmethod
    def unpack(cls, content: bytes) -> "Index":
        """Read a stored index."""
        return cls.model_validate_json(gzip.decompress(content))


class Head(BaseModel):
    """The one object that all writers replace, each only if it is still as they last saw it."""

    format: int = FORMAT_VERSION
    index: Version | None = None  # None until the first commit
    lease: str = ""  # a random id of the last lease
    host: str = ""  # on which its holder runs
    expires_at: float = 0  # in seconds. It is 0 once the lease is given back.
    is_tidy: bool = True  # false if the last holder may have left plain copies or deletions undone
