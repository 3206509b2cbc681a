"""What was accepted stays, and what went missing is restored or named."""

import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Thread

import pytest

from reflection_assets import DecisionLog, ReviewAgent, StorageError
from reflection_assets.decisions import step
from reflection_assets.decisions.log import file
from reflection_assets.decisions.rejections import open_rejections
from reflection_assets.pipeline.runs import derive, run_core, run_steps
from reflection_assets.pipeline.steps import STEPS
from reflection_assets.storage.tables import bucket_of, part_name
from tests.support.commands import column, command, drop, pick, rising_home, settled
from tests.support.fake_anthropic import serving
from tests.support.homes import EVERY_SWITCH, table, tables, write_picks

PICKS = [pick(text="Cheap."), pick(date="2024-03-05", text="Cheaper."), pick("AAPL", text="Dear.")]


def part_of_nvda(root):
    return root / "data/warehouse/decision_entries" / f"{part_name(bucket_of('NVDA'), 2024)}.parquet"


def test_a_refused_decision_never_replaces_the_one_accepted_during_a_run(tmp_path, monkeypatch):
    home = rising_home(tmp_path)
    log = DecisionLog(home)
    read = step.read_own_log

    def with_a_picker_at_work(home, path):
        picks = read(home, path)
        if path == home.log_path:
            assert log.store_decision("NVDA", "2024-03-04", "Rating: Buy")
            assert not log.store_decision("NVDA", "2024-03-04", "Rating: Sell")
        return picks

    log.store_decision("AAPL", "2024-03-04", "Rating: Buy")
    with monkeypatch.context() as patch:
        patch.setattr(step, "read_own_log", with_a_picker_at_work)
        run_core(home)
    run_core(home)
    assert column(home, "rating")["2024-03-04:NVDA"] == "Buy"


@pytest.mark.parametrize("place", ["picks.csv", "data/inbox/picks.csv"])
@pytest.mark.parametrize("moment", ["read_source", "store_picks"])
def test_a_file_never_replaces_a_decision_accepted_during_its_import(tmp_path, monkeypatch, place, moment):
    home = rising_home(tmp_path)
    sells = settled(write_picks(tmp_path / place, [pick(rating="Sell")]))
    answers = []
    picker = Thread(
        target=lambda: answers.append(DecisionLog(home).store_decision("NVDA", "2024-03-04", "Buy"))
    )
    work = getattr(step, moment)

    def with_a_picker_at_work(home, source, *args, **options):
        if str(source).endswith(place):
            picker.start()
            picker.join(0.5)  # unless it has to wait for the import
        return work(home, source, *args, **options)

    with monkeypatch.context() as patch:
        patch.setattr(step, moment, with_a_picker_at_work)
        run_core(home, [sells] if place == "picks.csv" else [])
    picker.join()
    run_core(home)
    assert column(home, "rating") == {"2024-03-04:NVDA": "Buy" if answers == [True] else "Sell"}
    assert open_rejections(home).num_rows == 1


def test_every_derived_table_of_a_young_home_comes_back(tmp_path):
    home = rising_home(tmp_path, as_of="2024-03-06")
    names = [table.name for step in STEPS[1:] if not step.weekly_switch for table in step.writes]
    every_step = partial(run_steps, home, [step for step in STEPS if not step.weekly_switch])
    drop(home, "picks.csv", PICKS)
    every_step()
    before = tables(tmp_path)
    for name in names:
        shutil.rmtree(home.warehouse.folder / name)
        every_step()
        assert (name, tables(tmp_path)) == (name, before)


@pytest.mark.parametrize("place", ["picks.csv", "data/inbox/picks.csv"])
def test_a_missing_part_is_restored_from_its_source(tmp_path, place):
    home = rising_home(tmp_path)
    run_core(home, [write_picks(tmp_path / place, PICKS)])
    before = tables(tmp_path)
    part_of_nvda(tmp_path).unlink()
    run_core(home)
    assert tables(tmp_path) == before


def test_a_part_that_no_source_holds_stops_every_run_until_it_is_given_up(tmp_path):
    home = rising_home(tmp_path)
    run_core(home, [write_picks(tmp_path / "picks.csv", PICKS)])
    write_picks(tmp_path / "picks.csv", PICKS[1:])
    (part := part_of_nvda(tmp_path)).unlink()
    for run in (run_core, run_core, derive):
        with pytest.raises(StorageError, match=f"{part.name} is missing"):
            run(home)
    assert len(table(tmp_path, "realized_returns")) == 3

    (tmp_path / "data/warehouse/realized_returns" / part.name).unlink()
    run_core(home)
    assert list(column(home, "rating")) == ["2024-03-04:AAPL"]


def test_lost_replies_come_back_from_the_table(tmp_path, monkeypatch):
    home = rising_home(tmp_path)
    with serving(monkeypatch) as claude:
        run_core(home, [write_picks(tmp_path / "picks.csv", PICKS)])
        paid = tables(tmp_path, "reflections")
        shutil.rmtree(tmp_path / "data/journal/replies")
        run_core(home)
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    run_core(home)
    assert (tables(tmp_path, "reflections"), len(claude.requests)) == (paid, 3)


def test_a_real_exit_is_announced_as_a_restatement_and_not_lost_in_silence(tmp_path, caplog):
    home = rising_home(tmp_path)
    run_core(home, [write_picks(tmp_path / "picks.csv", PICKS)])
    ReviewAgent(home).record_close("NVDA", "2024-03-04", "2024-03-20", 100, 110)  # the same return, later
    assert "restates it" in caplog.text
    assert run_core(home)["realized_returns"]["restated"] == 1

    (tmp_path / "data/journal/closes.jsonl").unlink()
    with pytest.raises(StorageError, match=r"closes\.jsonl is missing"):
        run_core(home)


def test_a_run_as_of_an_earlier_day_keeps_later_reports_and_says_where_the_home_stands(tmp_path):
    drop(rising_home(tmp_path, review_agent=EVERY_SWITCH), "picks.csv", [*PICKS, pick(date="2024-04-01")])
    command(tmp_path, "run")
    reports = sorted(tmp_path.glob("logs/*/*.md"))

    rewound = command(tmp_path, "run", "--as-of", "2024-03-12")
    said = [rewound.out, command(tmp_path, "status").out, command(tmp_path, "context", "NVDA").err]
    assert sorted(tmp_path.glob("logs/*/*.md")) == reports
    assert all("stands at 2024-03-12" in words and "without --as-of" in words for words in said)
    assert "stands at" not in command(tmp_path, "run").out + command(tmp_path, "status").out


def test_the_log_is_rewritten_where_an_open_file_cannot_be_replaced(tmp_path, monkeypatch):
    home = rising_home(tmp_path)
    DecisionLog(home).store_decision("NVDA", "2024-03-04", "Rating: Buy")
    replace = Path.replace

    def as_on_windows(source, target):
        for link in Path("/proc/self/fd").iterdir():
            with suppress(FileNotFoundError):  # another thread has just closed it
                if link.readlink() == target:
                    raise PermissionError(13, "The file is open")
        return replace(source, target)

    monkeypatch.setattr(file.Path, "replace", as_on_windows)
    run_core(home)
    assert "+10.0%" in home.log_path.read_text()
