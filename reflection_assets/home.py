"""A home: one folder with a team's settings, log and tables, seen at one moment."""

import os
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from reflection_assets.config.config_file import load_settings
from reflection_assets.config.settings import Settings
from reflection_assets.domain.clock import When, cutoff
from reflection_assets.errors import InputError
from reflection_assets.storage.journal import Journal
from reflection_assets.storage.migration import migrate
from reflection_assets.storage.tables import Warehouse

_PACKAGE = Path(__file__).parent
# A wheel carries the default prompts, settings and sample. In a checkout they lie beside the package.
BUNDLED = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent


def find_root(root: str | os.PathLike[str] | None) -> Path:
    """Return the home's folder: the one given, or else REFLECTION_HOME, or else the current folder."""
    return Path(root or os.environ.get("REFLECTION_HOME") or ".").expanduser().resolve()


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
    """One record's folder with its settings, seen as of one moment or as it is now."""

    root: Path
    settings: Settings
    warehouse: Warehouse = field(compare=False)
    as_of: datetime | None = None

    @classmethod
    def open(
        cls,
        root: str | os.PathLike[str] | None = None,
        *,
        as_of: When | None = None,
        prices: str | os.PathLike[str] | None = None,
    ) -> "Home":
        """Read the settings, and migrate the tables if they are old.

        `as_of` and `prices` override the settings.
        """
        folder = find_root(root)
        if folder.is_file():
            raise InputError(f"{folder} is a file. A home is a folder: `reflection-assets init` writes one.")
        settings = load_settings(folder / "config.yaml")
        if prices:
            source = settings.prices.model_copy(update={"source": str(prices)})
            settings = settings.model_copy(update={"prices": source})
        as_of = as_of or settings.as_of
        moment = cutoff(as_of, settings.timezone) if as_of else None
        warehouse = Warehouse(folder / "data")
        migrate(warehouse)
        return cls(folder, settings, warehouse, moment)

    def now(self) -> datetime:
        """Return the home's clock, which is the cutoff of everything computed in it."""
        real = datetime.now(UTC)
        return min(real, self.as_of) if self.as_of else real

    def path(self, setting: str) -> Path:
        """Return the path that a setting names, which may be relative to the home."""
        return self.root / Path(setting).expanduser()

    def label(self, path: Path) -> str:
        """Return a file's name for tables and messages, relative to the home if it lies inside."""
        full = path.resolve()
        return full.relative_to(self.root).as_posix() if full.is_relative_to(self.root) else str(full)

    @property
    def log_path(self) -> Path:
        """The decision log's file."""
        return self.path(self.settings.decision_log.path)

    @property
    def inbox(self) -> Path:
        """The folder whose files each run imports."""
        return self.root / "data" / "inbox"

    @property
    def journals(self) -> Path:
        """The folder of the journals."""
        return self.root / "data" / "journal"

    def journal(self, name: str) -> Journal:
        """Return a durable record of what cannot be recomputed, such as paid replies."""
        return Journal(self.journals / f"{name}.jsonl")

    def prompt_path(self, name: str) -> Path:
        """Return the home's own prompt of that name, or else the package's default."""
        own = self.root / "prompts" / name
        return own if own.exists() else BUNDLED / "prompts" / name
