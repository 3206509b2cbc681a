"""Writes a new home, or the demo's."""

import csv
import re
from datetime import date
from pathlib import Path

import yaml

from reflection_assets.config.settings import ReviewSettings, Settings
from reflection_assets.decisions.closes import RecordedClose, record_close
from reflection_assets.decisions.log.logbook import Logbook
from reflection_assets.decisions.log.rows import new_entry
from reflection_assets.domain.clock import day_number
from reflection_assets.errors import InputError
from reflection_assets.home import BUNDLED, Home
from reflection_assets.storage.disk import replace_file, writing

DEMO_PICKS = "data/sample/picks.csv"
_DEMO_PRICES = "data/sample/prices.csv"
_DEMO_MARK = "# The demo's home: real prices and generated picks. See data/sample/README.md.\n"
# The value, with the spaces that align a comment after it but for the last.
_PROVIDER_LINE = re.compile(rb"(?m)^( +provider: +)([\"']?\w+[\"']?(?: *(?= #))?)")
_LOGGED_PICKS = 25  # the newest go through the log, as a live picker's would
_DEMO_SETTINGS = {
    "as_of": "2021-12-20",
    "prices": {"source": _DEMO_PRICES},
    "returns": {"benchmark": "^GSPC"},
    "llm": {"provider": "rules"},
    "review_agent": {key: True for key in ReviewSettings.model_fields if key.endswith("_enabled")},
}


def write_home(root: Path) -> list[str]:
    """Add the files that the home lacks, and return their names. Nothing is overwritten."""
    Home.open(root)  # refuses a file, or faulty settings, before anything is written
    prompts = [path.relative_to(BUNDLED).as_posix() for path in sorted((BUNDLED / "prompts").glob("*.md"))]
    wanted = ["config.yaml", "dagster.yaml", "workspace.yaml", *prompts]
    added = [name for name in wanted if not (root / name).exists()]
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


def name_provider(root: Path, provider: str) -> None:
    """Set `llm.provider` in the home's config.yaml, and leave all else in that file as it was typed."""
    if Home.open(root).settings.llm.provider == provider:
        return
    path = root / "config.yaml"
    before = path.read_bytes()
    after, found = _PROVIDER_LINE.subn(lambda line: line[1] + provider.encode().ljust(len(line[2])), before)
    if found != 1:
        raise InputError(f"{path} has no `provider:` line to change. Set llm.provider: {provider} in it.")
    replace_file(path, after)
    try:
        Home.open(root)
    except InputError:  # such as a base_url that this provider would not use
        replace_file(path, before)
        raise


def write_demo_home(root: Path) -> Home:
    """Write the demo's settings, prices and picks. The folder must be empty, or hold an earlier demo."""
    config = root / "config.yaml"
    is_demo = config.is_file() and config.read_bytes().startswith(_DEMO_MARK.encode())
    if not is_demo:
        left_by_a_crash = f".{config.name}.tmp"
        if root.is_file() or any(path.name != left_by_a_crash for path in root.glob("*")):
            raise InputError(f"{root} is in use. The demo needs a folder of its own: name one with --home.")
        settings = Settings.model_validate(_DEMO_SETTINGS).model_dump(exclude_unset=True)
        replace_file(config, (_DEMO_MARK + yaml.safe_dump(settings, sort_keys=False)).encode())
    write_home(root)
    header, *lines = (BUNDLED / DEMO_PICKS).read_text("utf-8").splitlines(keepends=True)
    contents = {name: (BUNDLED / name).read_bytes() for name in ("data/sample/README.md", _DEMO_PRICES)}
    contents[DEMO_PICKS] = "".join([header, *lines[:-_LOGGED_PICKS]]).encode()
    for name, content in contents.items():
        if not (root / name).exists() or (root / name).read_bytes() != content:
            replace_file(root / name, content)

    home = Home.open(root)
    logbook = Logbook(home)
    for trade in csv.DictReader([header, *lines[-_LOGGED_PICKS:]]):
        _log_trade(home, logbook, trade)
    return home


def _log_trade(home: Home, logbook: Logbook, trade: dict[str, str]) -> None:
    """Log one trade of the demo's sample as a live picker would, with its close if it has one."""
    entry = new_entry(
        trade["ticker"],
        trade["date"],
        trade["thesis"],
        rating=trade["rating"],
        conviction=trade["conviction"],
        source=trade["source"],
        entry=float(trade["entry"]),
        size=float(trade["size"]),
        fields={name: trade[name] for name in ("setup", "mood")},
    )
    # The close comes first, so that a crash leaves no trade open for good.
    if trade["exit_date"] and entry.key not in logbook:
        exit_day = day_number(date.fromisoformat(trade["exit_date"]))
        fills = float(trade["entry"]), float(trade["exit_price"])
        record_close(home, RecordedClose(entry.decision_id, entry.ticker, exit_day, *fills))
    logbook.store(entry)
