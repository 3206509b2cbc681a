"""What a run would do and cost, found by running its free steps on a copy of the home's data."""

import os
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from reflection_assets.errors import StorageError
from reflection_assets.home import Home
from reflection_assets.pipeline.runs import THROUGH_FINDINGS, run_steps
from reflection_assets.reflection.step import estimate_reflections
from reflection_assets.runner import Options
from reflection_assets.storage.disk import writing
from reflection_assets.storage.schemas.market import MARKET_CONTEXTS
from reflection_assets.storage.tables import Summary, Warehouse


@dataclass(frozen=True, kw_only=True)
class _Rehearsal(Home):
    """A home that reads its inbox, prices and prompts where they are, but writes to a scratch copy."""

    scratch: Path
    original: Home

    @property
    def log_path(self) -> Path:
        """The copy of the decision log."""
        return self.scratch / "log" / super().log_path.name

    @property
    def journals(self) -> Path:
        """The folder with the copies of the journals."""
        return self.scratch / super().journals.relative_to(self.root)

    def stamp(self, path: Path) -> str:
        """Return a file's stamp as the home itself would."""
        return self.original.stamp(path)

    def label(self, path: Path) -> str:
        """Return how a file is named in messages. The copy of a log goes by the name of its original."""
        is_copy = path.parent == self.log_path.parent
        return super().label(super().log_path.with_name(path.name) if is_copy else path)


def rehearse(home: Home, options: Options) -> dict[str, Summary]:
    """Return the counts of the free steps by table, and the cost of the reflections as `estimate`."""
    with tempfile.TemporaryDirectory(prefix="reflection-dry-run-") as folder:
        with writing(Path(folder)):
            copy = _rehearsal_of(home, Path(folder).resolve())
        try:
            summaries = run_steps(copy, THROUGH_FINDINGS, **vars(options))
            del summaries[MARKET_CONTEXTS.name]  # needed for the estimate, but no part of the answer
            return summaries | {"estimate": estimate_reflections(copy, upgrade=options.upgrade)}
        except StorageError as error:
            if isinstance(error.__cause__, OSError) and error.__cause__.errno:
                raise  # the temporary disk's fault
            # A copy is damaged because its original is, so name that one.
            raise StorageError(str(error).replace(str(copy.scratch), str(home.root))) from None


def _rehearsal_of(home: Home, scratch: Path) -> _Rehearsal:
    """Copy all that a run may write into the scratch folder, and return the home that works there."""
    copy = _Rehearsal(
        home.root, home.settings, Warehouse(scratch / "data"), home.as_of, scratch=scratch, original=home
    )
    copies = {home.log_path: copy.log_path, home.kept_aside_path: copy.kept_aside_path}
    for folder in (home.warehouse.folder, home.journals, home.warehouse.state_folder):
        for pattern in ("*.parquet", "*.json", "*.jsonl"):
            copies |= {path: scratch / path.relative_to(home.root) for path in folder.rglob(pattern)}
    for source, target in copies.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):  # a run under way may take a file away
            _copy(source, target)
    return copy


def _copy(source: Path, target: Path) -> None:
    """Copy a file, or link to it where that is as good."""
    if source.suffix == ".parquet":  # only ever replaced, never changed, so a link is as good as a copy
        with suppress(OSError):
            os.link(source, target)
            return
    shutil.copyfile(source, target)
