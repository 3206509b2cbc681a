"""A step writes only what it declares, reads only what it declares, and runs only when that changed."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pkgutil import resolve_name

import pytest

from reflection_assets import runner
from reflection_assets.home import Home
from reflection_assets.pipeline.runs import run_steps
from reflection_assets.pipeline.steps import STEPS
from reflection_assets.reports.site import step as site_step
from reflection_assets.reports.site.inputs import index_page
from reflection_assets.runner import Options, run_step
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.lessons import LESSONS
from reflection_assets.storage.schemas.market import REALIZED_RETURNS
from reflection_assets.storage.tables import StoredTable
from tests.support.commands import command, drop, pick, rising_home, settled
from tests.support.homes import EVERY_SWITCH, table
from tests.support.steps import update

FILLS_FILE = "date,ticker,side,quantity,price\n2024-03-04,AAPL,Buy,10,100\n2024-03-12,AAPL,Sell,10,112\n"


@pytest.fixture
def home(tmp_path):
    home = rising_home(tmp_path, as_of="2024-04-01", review_agent=EVERY_SWITCH)
    drop(home, "picks.csv", [pick(), pick("MSFT", "Sell", "2024-03-06")])
    (home.inbox / "fills.csv").write_text(FILLS_FILE)
    settled(home.inbox / "fills.csv")
    return home


def test_each_table_has_one_step_and_no_other_writes_it(home, monkeypatch):
    replace_file, written = StoredTable._replace, []
    monkeypatch.setattr(
        StoredTable,
        "_replace",
        lambda table, *part: written.append(table.spec.name) or replace_file(table, *part),
    )
    for step in STEPS:
        written.clear()
        run_step(home, step, Options())
        assert set(written) == {table.name for table in step.writes}, step.name
    declared = [table.name for step in STEPS for table in step.writes]
    assert sorted(declared) == sorted(path.name for path in home.warehouse.folder.glob("*/"))


def test_a_step_that_can_be_skipped_reads_no_table_that_it_does_not_declare(home, monkeypatch):
    read = set()

    def noting(reader):
        return lambda table, *a, **k: read.add(table.spec.name) or reader(table, *a, **k)

    for reader in ("read_part", "open_parts"):
        monkeypatch.setattr(StoredTable, reader, noting(getattr(StoredTable, reader)))
    for step in STEPS:
        read.clear()
        run_step(home, step, Options())
        assert step.always_runs or read <= {table.name for table in (*step.reads, *step.writes)}, step.name


def built(home, monkeypatch, steps=STEPS):
    """The steps that were not skipped."""
    names = []
    with monkeypatch.context() as patch:
        patch.setattr(runner, "resolve_name", lambda name: names.append(name) or resolve_name(name))
        run_steps(home, steps)
    return [step.name for step in steps if step.build in names and not step.always_runs]


def test_only_the_steps_whose_inputs_changed_run(home, monkeypatch, tmp_path_factory):
    assert "site" in built(home, monkeypatch)
    assert built(home, monkeypatch) == []
    copy = shutil.copytree(home.root, tmp_path_factory.mktemp("elsewhere") / "home")
    assert built(Home.open(copy), monkeypatch) == []

    home.warehouse.table(LESSONS).path("all").unlink()
    assert built(home, monkeypatch) == ["lessons"]
    newer = [replace(step, version=step.version + (step.name == "leaderboards")) for step in STEPS]
    assert built(home, monkeypatch, newer) == ["leaderboards"]


def test_pages_that_a_killed_run_rewrote_are_made_again(home, monkeypatch):
    run_steps(home, STEPS)
    page = index_page(home).read_bytes()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(site_step, "_remove_other_pages", lambda *arguments: 1 / 0)
        update(Home.open(home.root, as_of="2024-03-28"), "site")
    assert index_page(home).read_bytes() != page
    update(home, "site")
    assert index_page(home).read_bytes() == page


@pytest.mark.parametrize(
    ("name", "spec"),
    [
        ("scorecards", REALIZED_RETURNS),
        ("lesson_events", REALIZED_RETURNS),
        ("market_contexts", DECISION_ENTRIES),
    ],
)
def test_a_table_that_another_run_changes_during_a_step_and_then_restores_leaves_nothing_stale(
    home, monkeypatch, name, spec
):
    run_steps(home, STEPS)
    expected = table(home.root, name)
    shutil.rmtree(home.warehouse.state_folder)
    source = home.warehouse.table(spec)
    parts = {part: source.read_part(part) for part in source.parts()}
    is_fresh = runner.Stamps.is_fresh

    def change_once_the_inputs_are_noted(stamps, piece, *arguments, **named):
        if piece in parts:
            source.write_part(piece, parts[piece][:0])
        elif piece == "2024" or name == "scorecards":
            source.write({})
        return is_fresh(stamps, piece, *arguments, **named)

    with monkeypatch.context() as patch:
        patch.setattr(runner.Stamps, "is_fresh", change_once_the_inputs_are_noted)
        update(home, name)
    assert not table(home.root, name).equals(expected)
    source.write(parts)
    update(home, name)
    assert table(home.root, name).equals(expected)


@pytest.mark.slow
def test_a_run_with_nothing_to_do_loads_no_library_for_analysis(home):
    for _ in range(2):
        command(home.root, "run")
    script = (
        "import atexit, sys; from reflection_assets.cli.main import main; "
        "atexit.register(lambda: print(sorted({'polars', 'scipy'} & set(sys.modules)))); main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "--home", home.root, "run"], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "[]")
