"""Writes a new home, or the demo's."""

import csv
from pathlib import Path

import yaml

from reflection_assets.config.settings import ReviewSettings, Settings
from reflection_assets.decisions.log.logbook import Logbook
from reflection_assets.decisions.log.rows import new_entry
from reflection_assets.errors import InputError
from reflection_assets.home import BUNDLED, Home
from reflection_assets.storage.disk import replace_file, writing

_SAMPLE = BUNDLED / "data" / "sample"
_DEMO_MARK = "# The demo's home: real prices and generated picks. See data/sample/README.md.\n"
_LOGGED_PICKS = 25  # the newest go through the log, as a live picker's would
_DEMO_SETTINGS = {
    "as_of": "2021-12-20",
    "prices": {"source": "data/sample/prices.csv"},
    "returns": {"benchmark": "^GSPC"},
    "llm": {"provider": "rules"},
    "review_agent": {
        **{key: True for key in ReviewSettings.model_fields if key.endswith("_enabled")},
        "win_measure": "alpha",
    },
}


def write_home(root: Path) -> list[str]:
    """Adds what is missing, overwrites nothing, and names what it added."""
    Home.open(root)  # refuses a file, or faulty settings, before anything is written
    prompts = [path.relative_to(BUNDLED).as_posix() for path in sorted((BUNDLED / "prompts").glob("*.md"))]
    added = [
        name
        for name in ("config.yaml", "dagster.yaml", "workspace.yaml", *prompts)
        if not (root / name).exists()
    ]
    for name in added:
        replace_file(root / name, (BUNDLED / name).read_bytes())
    home = Home.open(root)
    with writing(home.inbox):
        home.inbox.mkdir(exist_ok=True)
    if not home.log_path.exists():
        with writing(home.log_path):
            home.log_path.touch()
        added.append(home.label(home.log_path))
    return added


def write_demo_home(root: Path) -> Home:
    config = root / "config.yaml"
    if not (config.is_file() and config.read_bytes().startswith(_DEMO_MARK.encode())):
        if root.is_file() or any(path.name != f".{config.name}.tmp" for path in root.glob("*")):
            raise InputError(f"{root} is in use. The demo needs a folder of its own: name one with --home.")
        settings = Settings.model_validate(_DEMO_SETTINGS).model_dump(exclude_unset=True)
        replace_file(config, (_DEMO_MARK + yaml.safe_dump(settings, sort_keys=False)).encode())
    write_home(root)
    for name in ("README.md", "prices.csv"):
        if not (target := root / "data" / "sample" / name).exists():
            replace_file(target, (_SAMPLE / name).read_bytes())
    home = Home.open(root)

    lines = (_SAMPLE / "picks.csv").read_text("utf-8").splitlines(keepends=True)
    reader = csv.DictReader(lines)
    picks = [(reader.line_num, pick) for pick in reader]
    history = root / "data" / "sample" / "picks.csv"
    if not history.exists():
        replace_file(history, "".join(lines[: picks[-_LOGGED_PICKS - 1][0]]).encode())
    log = Logbook(home)
    for _, pick in picks[-_LOGGED_PICKS:]:
        log.store(new_entry(pick["ticker"], pick["date"], pick["thesis"], source=pick["source"]))
    return home
