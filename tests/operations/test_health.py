import shutil

import pytest

from reflection_assets.pipeline import checks
from reflection_assets.pipeline.runs import run_core
from reflection_assets.pipeline.steps import STEPS
from tests.support.homes import make_home, random_walk, sessions, write_picks, write_prices

DAYS = sessions("2024-03-04", 70)
TAGGED = """[2024-03-04 | AAA | Buy | {0} | {0} | 5d]

DECISION:
Rating: Buy

REFLECTION:
It rose.

<!-- ENTRY_END -->
"""


def run(root, picks=(("AAA", "2024-03-04"),), **settings):
    home = make_home(root, **settings)
    write_prices(root, "SPY", [100] * len(DAYS))
    if not (root / "prices/AAA.csv").exists():
        write_prices(root, "AAA", [100] + [110] * (len(DAYS) - 1))
    rows = [{"date": day, "ticker": ticker, "rating": "Buy"} for ticker, day in picks]
    run_core(home, [write_picks(root / "picks.csv", rows)] if rows else [])
    return home


@pytest.mark.parametrize("picks", [(), (("AAA", "2024-03-04"),)])
def test_every_check_passes_in_a_sound_home(tmp_path, picks):
    home = run(tmp_path, picks)
    checkups = [examine(home) for step in STEPS for examine in step.checks]
    assert [checkup.faults for checkup in checkups] == [0] * 11


def test_a_copied_file_makes_duplicate_keys(tmp_path):
    home = run(tmp_path)
    part = next((home.warehouse.folder / "decision_entries").glob("*.parquet"))
    shutil.copy(part, part.with_name("copy.parquet"))
    checkup = checks.duplicate_keys(home)
    assert checkup.faults == 1
    assert "Take it out, and import it" in checkup.message


def test_a_rejected_row_is_named_until_its_file_is_mended(tmp_path):
    checkup = checks.rejected_rows(run(tmp_path, [("AAA", "2024-03-04"), ("AAA", "soon")]))
    assert [(row["file"], row["row"]) for row in checkup.examples] == [("picks.csv", 3)]
    assert "Mend the file, and the next run takes it" in checkup.message
    assert not checks.rejected_rows(run(tmp_path, [("AAA", "2024-03-04"), ("AAA", "2024-03-05")])).faults


@pytest.mark.parametrize(("as_of", "faults"), [("2024-03-13", 0), ("2024-03-18", 1)])
def test_a_pick_is_overdue_three_days_after_its_window(tmp_path, as_of, faults):
    checkup = checks.overdue_picks(run(tmp_path, [("GONE", "2024-03-04")], as_of=as_of))
    assert checkup.faults == faults
    assert ("mend the ticker in its file, or add prices" in checkup.message) == bool(faults)


def test_a_suspect_move_comes_with_the_setting_that_vouches_for_it(tmp_path):
    write_prices(tmp_path, "AAA", [612.2, 609.6, 5.854, 5.9, 5.9, 5.9, 5.9])
    checkup = checks.suspect_prices(run(tmp_path))
    assert checkup.message.endswith("prices: {vouched: {AAA: [2024-03-06]}}")
    assert not checks.suspect_prices(run(tmp_path, prices={"vouched": {"AAA": ["2024-03-06"]}})).faults


@pytest.mark.parametrize(("tag", "faults"), [("+10.0%", 0), ("+4.0%", 1)])
def test_an_imported_tag_is_compared_with_the_prices(tmp_path, tag, faults):
    home = run(tmp_path, ())
    (tmp_path / "old.md").write_text(TAGGED.format(tag))
    assert run_core(home, [tmp_path / "old.md"])["realized_returns"]["resolved"] == 1
    checkup = checks.disagreeing_tags(home)
    assert checkup.faults == faults
    assert ("Correct the tags" in checkup.message) == bool(faults)


@pytest.mark.parametrize(("trades", "faults"), [(49, 1), (50, 0)])
def test_regime_ranking_wants_fifty_trades(tmp_path, trades, faults):
    write_prices(tmp_path, "AAA", random_walk(1, len(DAYS)))
    picks = [("AAA", day) for day in DAYS[:trades]]
    checkup = checks.too_few_trades(run(tmp_path, picks, review_agent={"regime_aware_enabled": True}))
    assert checkup.faults == faults
    assert ("Turn regime_aware_enabled off" in checkup.message) == bool(faults)
