"""What a run would do and cost, found by running its free steps on a copy of the home."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from reflection_assets.decisions.step import changed_inbox_files, update_decisions
from reflection_assets.home import Home
from reflection_assets.market.contexts import update_contexts
from reflection_assets.market.prices import update_prices, uses_yahoo
from reflection_assets.market.returns_step import update_returns
from reflection_assets.reflection.step import estimate_reflections
from reflection_assets.warehouse.disk import writing
from reflection_assets.warehouse.incremental import Summary
from reflection_assets.warehouse.store import Warehouse


def dry_run(home: Home, files: Sequence[Path], *, replacing: bool, upgrade: bool) -> dict[str, Summary]:
    with tempfile.TemporaryDirectory(prefix="reflection-dry-run-") as folder:
        with writing(Path(folder)):
            copy = _copy_of(home, Path(folder).resolve())
        summaries = {
            "decision_entries": update_decisions(copy, files, replace=replacing),
            "price_histories": update_prices(copy),
            "realized_returns": update_returns(copy),
        }
        update_contexts(copy)
        return summaries | {"estimate": estimate_reflections(copy, upgrade=upgrade)}


def _copy_of(home: Home, root: Path) -> Home:
    for name in ("prompts", "data/warehouse", "data/journal", "data/state"):
        if (home.root / name).is_dir():
            shutil.copytree(
                home.root / name,
                root / name,
                ignore=shutil.ignore_patterns(".*", "locks"),
                copy_function=_copy,
            )
    for path in changed_inbox_files(home):
        _copy(str(path), str(root / path.relative_to(home.root)))
    log = home.settings.decision_log
    log = (
        log
        if home.log_path.resolve().is_relative_to(home.root) and not Path(log.path).is_absolute()
        else log.model_copy(update={"path": "log.md"})
    )
    if home.log_path.exists():
        _copy(str(home.log_path), str(root / log.path))
    source = "yahoo" if uses_yahoo(home) else str(home.path(home.settings.prices.source))
    prices = home.settings.prices.model_copy(update={"source": source})
    settings = home.settings.model_copy(update={"decision_log": log, "prices": prices})
    return replace(home, root=root, settings=settings, warehouse=Warehouse(root / "data"))


def _copy(source: str, target: str) -> None:
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    if source.endswith(".parquet"):  # only ever replaced, never changed, so a link is as good as a copy
        try:
            return os.link(source, target)
        except OSError:
            pass
    shutil.copyfile(source, target)
    status = Path(source).stat()
    return os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
