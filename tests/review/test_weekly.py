import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, time

import pytest

from reflection_assets.storage.schemas.review import PROMPT_EVALUATIONS, WEEKLY_REPORTS
from tests.review.tables import files_in, pick, review_home, rows_of, store, varied_picks, week
from tests.support.homes import table
from tests.support.steps import stale_weeks, update_prompt_evaluations, update_weekly_reports


def catch_up(home):
    weeks = stale_weeks(home)
    update_weekly_reports(home, weeks)
    update_prompt_evaluations(home, weeks)
    return weeks


def outputs(home):
    texts = {path.relative_to(home.root): path.read_bytes() for path in home.root.glob("logs/*/*.md")}
    return rows_of(home, WEEKLY_REPORTS), rows_of(home, PROMPT_EVALUATIONS), texts


def test_a_worked_week(tmp_path):
    picks = [
        pick(0, "AAPL", "Buy", 0.04, source="Ann", text="Breakout on volume."),
        pick(1, "MSFT", "Sell", -0.02, source="Ann", regime="volatile"),
        pick(2, "NVDA", "Buy", -0.03, source="Bo"),
        pick(3, "KO", "Hold", 0.5, source="Bo"),
        pick(4, "GONE", "Buy", None, source="Bo"),
        pick(8, "AMD", "Sell", 0.9, source="Bo"),
    ]
    summary = update_weekly_reports(review_home(tmp_path, picks), [week(1)])

    (row,) = table(tmp_path, "weekly_reports").itertuples()
    assert (row.week_start, row.made, row.closed, row.scored, row.wins, row.pending) == (
        week(1),
        1,
        4,
        3,
        2,
        2,
    )
    assert (row.hit_rate, row.mean_alpha) == pytest.approx((2 / 3, 0.01))
    by_rating = {group["name"]: (group["hit_rate"], group["pending"]) for group in row.by_rating}
    assert by_rating == {"Buy": (0.5, 0), "Hold": (None, 0), "Sell": (1, 1)}
    assert [(group["name"], group["wins"]) for group in row.by_source] == [("Ann", 2), ("Bo", 0)]
    assert [(group["name"], group["closed"]) for group in row.by_regime] == [("ranging", 3), ("volatile", 1)]
    assert [call["decision_id"] for call in row.best_calls] == ["2024-03-04:AAPL:Ann", "2024-03-05:MSFT:Ann"]
    assert [call["decision_id"] for call in row.worst_calls] == ["2024-03-06:NVDA:Bo"]
    assert summary["markdown"] == (tmp_path / "logs/weekly_reflection/2024-03-11.md").read_text()
    assert "2 of 3 calls won" in summary["markdown"]
    assert "> Breakout on volume." in summary["markdown"]


def test_trades_that_share_a_key_or_lack_an_alpha_are_reported(tmp_path):
    trades = [
        pick(0, alpha=0.04, decision_id="first", text="At the open.", conviction=0.8),
        pick(0, decision_id="second", conviction=0.8) | {"alpha": None},
        pick(1, "KO", "Sell") | {"alpha": None},
    ]
    home = review_home(tmp_path, trades)
    catch_up(home)
    row = rows_of(home, WEEKLY_REPORTS)[-1]
    assert (row["scored"], row["wins"], row["mean_alpha"]) == (3, 2, 0.04)
    assert {group["name"]: group["mean_alpha"] for group in row["by_rating"]} == {"Buy": 0.04, "Sell": None}
    assert [call["decision_id"] for call in row["best_calls"] + row["worst_calls"]] == [
        "first",
        "2024-03-05:KO",
    ]
    assert "> At the open." in (tmp_path / f"logs/weekly_reflection/{week(1)}.md").read_text()


def test_a_close_at_the_stroke_of_the_end_belongs_to_the_week_and_a_decision_does_not(tmp_path):
    end = datetime.combine(week(1), time(), UTC)
    picks = [
        pick(0, "BTC-USD", known_at=end),
        pick(0, "LATE", known_at=end.replace(second=1)),
        pick(7, "NEXT"),
    ]
    home = review_home(tmp_path, picks)
    update_weekly_reports(home, [week(0)])
    (row,) = rows_of(home, WEEKLY_REPORTS)
    assert (row["made"], row["closed"], row["pending"]) == (2, 1, 1)


@pytest.mark.slow
def test_a_backfill_equals_running_week_by_week(tmp_path):
    picks = varied_picks(1, weeks=7)
    for number in range(1, 8):
        end = datetime.combine(week(number), time(), UTC)
        unknown = dict.fromkeys(["known_at", "alpha", "raw_return", "won", "holding_days"])
        so_far = [row | unknown if row.get("known_at", end) > end else row for row in picks]
        live = review_home(
            tmp_path / "live", [row for row in so_far if row["date"] < week(number)], week(number)
        )
        assert catch_up(live) == [week(number - 1)]
    backfill = review_home(tmp_path / "backfill", picks, week(7))
    assert len(catch_up(backfill)) == 7
    assert outputs(backfill) == outputs(live)
    page = f"logs/weekly_reflection/{week(6)}.html"
    assert (live.root / page).read_text() == (backfill.root / page).read_text()


def test_a_rerun_reads_no_pick_and_changes_no_byte(tmp_path, monkeypatch):
    home = review_home(tmp_path, varied_picks(2, weeks=4))
    weeks = catch_up(home)
    before = files_in(tmp_path / "logs", *home.warehouse.folder.glob("*/"))
    with monkeypatch.context() as patch:
        patch.setattr(
            "reflection_assets.reports.week_update.load_timeline",
            lambda *_: pytest.fail("the picks were read"),
        )
        assert update_weekly_reports(home)["written"] == 0
        assert update_prompt_evaluations(home)["written"] == 0
    shutil.rmtree(home.warehouse.state_folder)
    assert catch_up(home) == weeks
    assert files_in(tmp_path / "logs", *home.warehouse.folder.glob("*/")) == before


def test_a_restated_return_redoes_its_trailing_weeks(tmp_path):
    picks = [pick(7 * number) for number in range(35)]
    home = review_home(tmp_path / "restated", picks)
    catch_up(home)
    picks[2] = pick(14, alpha=-0.05)
    store(home, picks)
    assert catch_up(home) == [*map(week, range(3, 29))]
    fresh = review_home(tmp_path / "fresh", picks)
    catch_up(fresh)
    assert outputs(home) == outputs(fresh)


def test_an_old_pending_pick_counts_in_every_later_week(tmp_path):
    home = review_home(tmp_path, [pick(0), pick(7 * 30)])
    catch_up(home)
    store(home, [pick(0), pick(7 * 30), pick(8, "GONE", alpha=None)])
    assert catch_up(home) == [*map(week, range(1, 32))]
    assert rows_of(home, WEEKLY_REPORTS)[-1]["pending"] == 1


@pytest.mark.parametrize("change", [{"text": "Rewritten."}, {"conviction": 0.9}, {"regime": "volatile"}])
def test_a_replaced_decision_makes_its_weeks_stale(tmp_path, change):
    home = review_home(tmp_path, [pick(0), pick(14)])
    catch_up(home)
    store(home, [pick(0), pick(14, **change)])
    assert stale_weeks(home) == [week(2), week(3)]


def test_only_settings_that_matter_make_weeks_stale(tmp_path):
    catch_up(review_home(tmp_path, [pick(0)]))
    assert stale_weeks(review_home(tmp_path, weekly_reflection_hour=9)) == []
    assert stale_weeks(review_home(tmp_path, fincot_steps=["Why"])) == [week(0), week(1)]
    assert stale_weeks(review_home(tmp_path, win_measure="return")) == [week(0), week(1)]


def test_a_deleted_report_is_written_again(tmp_path):
    home = review_home(tmp_path, [pick(0)])
    catch_up(home)
    report = tmp_path / f"logs/weekly_reflection/{week(0)}.md"
    report.unlink()
    assert catch_up(home) == [week(0)]
    assert report.exists()


def test_nothing_is_stale_with_both_switches_off_or_without_picks(tmp_path):
    off = {"weekly_reflection_enabled": False, "prompt_meta_reflection_enabled": False}
    assert stale_weeks(review_home(tmp_path / "off", [pick(0)], **off)) == []
    assert catch_up(review_home(tmp_path / "empty")) == []
    assert "hit_rate" in table(tmp_path / "empty", "weekly_reports")


def test_any_finished_week_can_be_asked_for(tmp_path):
    home = review_home(tmp_path, as_of=week(2))
    summary = update_weekly_reports(home, [week(1), week(2), week(9)])
    assert (summary["written"], summary["rows"]) == (1, 1)
    assert "No trades closed this week" in summary["markdown"]
    (row,) = rows_of(home, WEEKLY_REPORTS)
    assert (row["closed"], row["hit_rate"], row["mean_alpha"], row["biases"]) == (0, None, None, [])


def test_weeks_that_an_earlier_clock_has_not_finished_leave_the_table_and_keep_their_files(tmp_path):
    catch_up(review_home(tmp_path, varied_picks(3, weeks=5)))
    reports = set(tmp_path.glob("logs/*/*.md"))
    earlier = review_home(tmp_path, as_of=week(2))
    catch_up(earlier)
    for spec in (WEEKLY_REPORTS, PROMPT_EVALUATIONS):
        assert [row["week_start"] for row in rows_of(earlier, spec)] == [week(0), week(1)]
    assert set(tmp_path.glob("logs/*/*.md")) == reports
    assert stale_weeks(earlier) == []


def test_removed_picks_leave_no_results_behind(tmp_path):
    home = review_home(tmp_path, varied_picks(3, weeks=3))
    catch_up(home)
    store(home, [])
    catch_up(home)
    assert rows_of(home, WEEKLY_REPORTS) == []
    assert not list(tmp_path.glob("logs/prompt_optimization/*"))
    assert stale_weeks(home) == []


def test_another_reflection_day_replaces_the_weeks(tmp_path):
    catch_up(review_home(tmp_path, [pick(0), pick(3)]))
    fridays = review_home(tmp_path, weekly_reflection_day=4)
    catch_up(fridays)
    rows = [(str(row["week_start"]), row["closed"]) for row in rows_of(fridays, WEEKLY_REPORTS)]
    assert rows == [("2024-03-01", 0), ("2024-03-08", 2)]


def test_parallel_backfills_lose_no_week(tmp_path):
    home = review_home(tmp_path, varied_picks(4, weeks=6))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda number: update_weekly_reports(home, [week(number)]), range(6)))
    assert [row["week_start"] for row in rows_of(home, WEEKLY_REPORTS)] == [*map(week, range(6))]


def test_each_week_has_a_page(tmp_path):
    update_weekly_reports(review_home(tmp_path, [pick(0), pick(7)], as_of=week(9)))
    assert sorted(path.stem for path in tmp_path.glob("logs/*/*.html")) == [str(week(n)) for n in (0, 1, 2)]


def test_a_crash_between_the_table_and_its_reports_is_made_good(tmp_path, monkeypatch):
    home = review_home(tmp_path / "crashed", [pick(0), pick(7)])
    catch_up(home)
    restated = [pick(0, alpha=-0.02), pick(7)]
    store(home, restated)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("reflection_assets.reports.weekly.step.publish", lambda *_: 1 / 0)
        catch_up(home)
    catch_up(home)
    undisturbed = review_home(tmp_path / "undisturbed", restated)
    catch_up(undisturbed)
    assert outputs(home) == outputs(undisturbed)


def test_other_sources_without_a_trade_show_no_profit(tmp_path):
    trades = [pick(0, source=f"Desk {number}", pnl=0.1, currency="USD") for number in range(10)]
    home = review_home(tmp_path, [*trades, pick(0, source="Picker")])
    markdown = update_weekly_reports(home, [week(1)])["markdown"]
    assert "| All others | 1 | 100% | +1.00% | – | 0 |" in markdown
