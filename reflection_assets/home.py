"""A home: a folder, or a place in a bucket, with a team's settings, log and tables, seen at one moment."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from reflection_assets.bucket.address import bucket_url, is_url
from reflection_assets.bucket.layout import CONFIG
from reflection_assets.bucket.reader import Reader
from reflection_assets.bucket.writer import Writer, open_writer, writing_to
from reflection_assets.config.config_file import load_settings
from reflection_assets.config.settings import Settings
from reflection_assets.domain.clock import When, cutoff
from reflection_assets.errors import InputError
from reflection_assets.storage.disk import file_stamp
from reflection_assets.storage.journal import Journal
from reflection_assets.storage.manifest import content_hash
from reflection_assets.storage.migration import migrate
from reflection_assets.storage.tables import Warehouse

_PACKAGE = Path(__file__).parent
# A wheel carries the default prompts, settings and sample. In a checkout they lie beside the package.
BUNDLED = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent


Place = str | os.PathLike[str] | None


def find_home(place: Place) -> Path | str:
    """Return a home's folder or URL: the one given, or else REFLECTION_HOME, or else the current folder."""
    named = place or os.environ.get("REFLECTION_HOME") or "."
    return bucket_url(named) or Path(named).expanduser().resolve()


@contextmanager
def folder_to_write(place: Place) -> Iterator[Path]:
    """Yield the folder in which to write a new home. For a bucket, it is a copy that is committed after."""
    found = find_home(place)
    if isinstance(found, Path):
        yield found
    else:
        with writing_to(found, must_exist=False) as writer:
            yield writer.copy.root


@dataclass(frozen=True)
class Scope:
    """Narrows the steps that call a service to some tickers, or to decisions between two dates."""

    tickers: tuple[str, ...] = ()
    first_day: int | None = None
    last_day: int | None = None
    history_from: int | None = None  # the tickers need prices as if they had been picked on that day


EVERYTHING = Scope()


@dataclass(frozen=True)
class Home:
    """One record's folder with its settings, seen as of one moment or as it is now.

    For a home in a bucket, `root` is a local copy. Call `refresh` before reading it, and run steps only in
    the home that `writing` yields. Both do nothing to a local folder.
    """

    root: Path
    settings: Settings
    warehouse: Warehouse = field(compare=False)
    as_of: datetime | None = None
    bucket: Reader | None = field(default=None, compare=False)

    @classmethod
    def open(cls, root: Place = None, *, as_of: When | None = None, prices: Place = None) -> "Home":
        """Read the settings, and migrate the tables if they are old.

        `as_of` and `prices` override the settings.
        """
        found = find_home(root)
        bucket = None
        if isinstance(found, str):
            bucket = open_writer(found) or Reader(found)
            bucket.pull([CONFIG])
        folder = bucket.copy.root if bucket else Path(found)
        if folder.is_file():
            raise InputError(f"{folder} is a file. A home is a folder: `reflection-assets init` writes one.")
        settings = load_settings(folder / CONFIG, f"{found}/{CONFIG}" if bucket else None)
        if prices:
            source = settings.prices.model_copy(update={"source": str(prices)})
            settings = settings.model_copy(update={"prices": source})
        as_of = as_of or settings.as_of
        moment = cutoff(as_of, settings.timezone) if as_of else None
        home = cls(folder, settings, Warehouse(folder / "data"), moment, bucket)
        home.refresh(at_once=True)
        migrate(home.warehouse)
        return home

    @classmethod
    @contextmanager
    def open_to_write(
        cls, root: Place = None, *, as_of: When | None = None, prices: Place = None
    ) -> Iterator["Home"]:
        """Open the home as `open` does, for a block that runs steps. A bucket's lease is held meanwhile."""
        found = find_home(root)
        with writing_to(found) if isinstance(found, str) else nullcontext():
            yield cls.open(found, as_of=as_of, prices=prices)

    @contextmanager
    def writing(self) -> Iterator["Home"]:
        """Yield this home for a block that runs steps. A bucket's lease is held meanwhile."""
        if self.bucket is None:
            yield self
            return
        with writing_to(self.bucket.url) as writer:
            warehouse = Warehouse(writer.copy.root / "data")
            migrate(warehouse)
            yield replace(self, root=writer.copy.root, warehouse=warehouse, bucket=writer)
        self.refresh(at_once=True)

    def refresh(self, *, at_once: bool = False, whole: bool = False) -> None:
        """Bring the copy of a bucket up to date: what a picker reads, or with `whole` every file.

        Unless `at_once`, a copy that is under a second old stays as it is.
        """
        if self.bucket:
            logs = map(self.bucket.path_of, [self.log_path, self.kept_aside_path])
            references = [self.path(file) for _, file in self.settings.reference if file]
            inside = [self.label(path) for path in references if path.is_relative_to(self.root)]
            self.bucket.pull(None if whole else [CONFIG, *logs, *inside], at_once=at_once or whole)
            migrate(self.warehouse)

    @property
    def location(self) -> str:
        """The home's URL, or else its folder."""
        return self.bucket.url if self.bucket else str(self.root)

    def is_busy(self) -> bool:
        """Return whether some run is writing to the home, as of the last `refresh`."""
        return self.bucket.head.expires_at > time.time() if self.bucket else self.warehouse.is_busy()

    def now(self) -> datetime:
        """Return the home's clock, which is the cutoff of everything computed in it."""
        real = datetime.now(UTC)
        return min(real, self.as_of) if self.as_of else real

    def path(self, setting: str) -> Path:
        """Return the path that a setting names, which may be relative to the home."""
        if not is_url(setting):
            return self.root / Path(setting).expanduser()
        with suppress(InputError):
            if (url := bucket_url(setting)) and url.startswith(f"{self.location}/"):
                return self.root / url.removeprefix(f"{self.location}/")
        raise InputError(
            f"{Path(setting.partition('?')[0]).name} is named by a URL outside the home, and only files "
            "are read. Copy it into the home, or read it in a function of your own."
        )

    def place_of(self, path: Path) -> str:
        """Return where users find a file: its URL in a bucket, or else its path."""
        return (
            f"{self.location}/{self.label(path)}"
            if self.bucket and path.is_relative_to(self.root)
            else str(path)
        )

    def stamp(self, path: Path) -> str:
        """Return a text that changes whenever the file does, and that every copy of a bucket agrees on."""
        return content_hash(path) if self.bucket else file_stamp(path)

    def label(self, path: Path) -> str:
        """Return a file's name for tables and messages, relative to the home if it lies inside."""
        full = path.resolve()
        return full.relative_to(self.root).as_posix() if full.is_relative_to(self.root) else str(full)

    @property
    def log_path(self) -> Path:
        """The decision log's file."""
        return self.path(self.settings.decision_log.path)

    @property
    def kept_aside_path(self) -> Path:
        """A second log, for entries whose key was already taken by other content."""
        return self.log_path.with_name(f"{self.log_path.stem}.kept_aside.md")

    @property
    def inbox(self) -> Path:
        """The folder whose files each run imports."""
        return self.root / "data" / "inbox"

    @property
    def journals(self) -> Path:
        """The folder of the journals."""
        return self.root / "data" / "journal"

    def journal(self, name: str, *, cannot_wait: bool = False) -> Journal:
        """Return a durable record of what cannot be recomputed.

        In a bucket, a run's lines go with its next commit, unless they `cannot_wait`, as paid replies cannot.
        """
        waits = self.bucket is None or (isinstance(self.bucket, Writer) and not cannot_wait)
        send = self.bucket.append if self.bucket and not waits else None
        return Journal(self.journals / f"{name}.jsonl", send)

    def prompt_path(self, name: str) -> Path:
        """Return the home's own prompt of that name, or else the package's default."""
        own = self.root / "prompts" / name
        return own if own.exists() else BUNDLED / "prompts" / name
