import shutil
from datetime import date

import dagster as dg
import pytest

from reflection_assets.api.removal import remove_import
from reflection_assets.defs import build_definitions
from reflection_assets.defs.schedule import week_range_tags
from reflection_assets.home import Home
from tests.defs.runs import DAYS, drop, execute, imported, metadata, small_home
from tests.support import fake_yahoo
from tests.support.homes import EVERY_SWITCH, make_home, table


def test_a_refresh_reports_counts_previews_and_the_figures_to_plot(tmp_path):
    result = execute(small_home(tmp_path, [("AAA", 0), ("BBB", 5), ("GONE", 10)]))

    returns = metadata(result, "realized_returns")[None]
    assert (returns["dagster/row_count"], returns["resolved"], returns["pending"]) == (3, 2, 1)
    assert returns["preview"].records[0].data["ticker"] in ("AAA", "BBB", "GONE")
    assert metadata(result, "reflections")[None]["total_spend_usd"] == 0.0
    won = table(tmp_path, "realized_returns")["won"].dropna().astype(float)
    assert metadata(result, "scorecards")[None]["hit_rate"] == won.mean()
    checks = {check.check_name: check for check in result.get_asset_check_evaluations()}
    assert [name for name, check in checks.items() if not check.passed] == ["overdue_picks"]
    assert checks["overdue_picks"].severity == dg.AssetCheckSeverity.WARN
    assert checks["overdue_picks"].metadata["examples"].records[0].data["reason"] == "no prices"


def test_a_duplicate_key_stops_what_is_downstream(tmp_path):
    home = small_home(tmp_path)
    execute(home, assets=["decision_entries"])
    part = next((home.warehouse.folder / "decision_entries").glob("*.parquet"))
    shutil.copy(part, part.with_name("copy.parquet"))

    result = execute(home, raise_on_error=False)

    assert not result.success
    assert not (home.warehouse.folder / "realized_returns").exists()


@pytest.mark.parametrize(
    ("narrowed", "expected"),
    [
        ({"tickers": ["bbb"]}, [DAYS[5]]),
        ({"first_date": str(DAYS[5])}, [DAYS[5], DAYS[10]]),
        ({"tickers": ["AAA"], "last_date": str(DAYS[5])}, [DAYS[0]]),
    ],
)
def test_run_config_narrows_the_reflections(tmp_path, narrowed, expected):
    execute(small_home(tmp_path), ops={"reflections": narrowed})
    assert sorted(table(tmp_path, "reflections")["date"]) == expected


def test_run_config_narrows_the_fetches(tmp_path, monkeypatch):
    yahoo = fake_yahoo.serving(monkeypatch)
    yahoo.bodies = {name: fake_yahoo.chart(name, [100] * 20) for name in ("AAA", "BBB", "SPY")}
    home = small_home(tmp_path, prices={"source": "yahoo"})
    execute(
        home, ops={"price_histories": {"tickers": ["BBB"]}}, assets=["decision_entries", "price_histories"]
    )
    assert yahoo.fetched == ["BBB", "SPY"]


def test_a_bad_date_in_run_config_fails_the_step_in_plain_words(tmp_path):
    with pytest.raises(dg.Failure, match="soon"):
        execute(small_home(tmp_path), ops={"reflections": {"first_date": "soon"}}, assets=["reflections"])


def test_an_asset_whose_switch_is_off_names_the_key(tmp_path):
    home = imported(small_home(tmp_path))
    result = execute(home, "report_weeks", partition_key="2024-03-04")
    described = {
        spec.key.path[0]: spec.description for spec in build_definitions(home).resolve_all_asset_specs()
    }
    for asset, key in [
        ("weekly_reports", "review_agent.weekly_reflection_enabled"),
        ("prompt_evaluations", "review_agent.prompt_meta_reflection_enabled"),
    ]:
        assert key in metadata(result, asset)["2024-03-04"]["off"]
        assert key in described[asset]
    assert [path.name for path in (tmp_path / "logs").iterdir()] == ["site"]


def test_a_range_takes_one_run_and_each_week_shows_its_own_report(tmp_path):
    home = imported(small_home(tmp_path, review_agent=EVERY_SWITCH))
    result = execute(home, "weekly_review", tags=week_range_tags(date(2024, 3, 4), date(2024, 4, 1)))

    weeks = metadata(result, "weekly_reports")
    closed = {week: shown["closed"] for week, shown in weeks.items() if "report" in shown}
    assert closed == {"2024-03-04": 0, "2024-03-11": 1, "2024-03-18": 1, "2024-03-25": 1, "2024-04-01": 0}
    assert list(weeks) == sorted(weeks)  # the asset's page shows the one recorded last
    for week in closed:
        assert weeks[week]["report"] == (tmp_path / f"logs/weekly_reflection/{week}.md").read_text()
    for name in ("weekly_reports", "prompt_evaluations"):
        assert list(map(str, table(tmp_path, name)["week_start"])) == list(closed)


def listing_weeks_since_2023(home):
    """Definitions that were loaded before the oldest pick was removed."""
    drop(home, [{"date": "2023-01-03", "ticker": "AAA", "rating": "Buy"}], "old.csv")
    definitions = build_definitions(imported(home).root)
    remove_import(home, home.inbox / "old.csv")
    return definitions


@pytest.mark.parametrize(("last", "reported"), [(date(2024, 3, 11), 2), (date(2024, 2, 19), 0)])
def test_listed_weeks_that_lie_before_the_first_pick_can_still_be_run(tmp_path, last, reported):
    home = small_home(tmp_path, review_agent=EVERY_SWITCH)
    definitions = listing_weeks_since_2023(home)
    execute(home)
    execute(home, "report_weeks", tags=week_range_tags(date(2024, 2, 19), last), definitions=definitions)
    assert sum(week >= DAYS[0] for week in table(tmp_path, "weekly_reports")["week_start"]) == reported


def test_the_weeks_run_from_the_first_pick_to_the_homes_clock(tmp_path):
    home = make_home(tmp_path, review_agent={"weekly_reflection_day": 2})
    drop(home, [{"date": "1999-03-05", "ticker": "AAA", "rating": "Buy"}])
    execute(home, assets=["decision_entries"])
    definitions = build_definitions(Home.open(tmp_path, as_of="1999-03-19"))
    weeks = definitions.resolve_assets_def("weekly_reports").partitions_def
    assert weeks.get_partition_keys() == ["1999-03-03", "1999-03-10"]


def test_the_returns_preview_is_the_newest_rows_with_alpha_in_sight(tmp_path):
    home = small_home(tmp_path, [(ticker, day) for ticker in ("AAA", "BBB") for day in range(20)])
    shown = metadata(execute(home), "realized_returns")[None]
    rows = [record.data for record in shown["preview"].records]
    assert [row["date"] for row in rows] == [str(DAYS[day]) for day in range(19, 14, -1) for _ in range(2)]
    assert "alpha" in list(rows[0])[:5]
    assert "alpha_21d" in [column.name for column in shown["dagster/column_schema"].columns]


def test_weeks_without_a_report_say_why_and_keep_the_last_one_in_sight(tmp_path):
    home = small_home(tmp_path, review_agent=EVERY_SWITCH)
    definitions = listing_weeks_since_2023(home)
    execute(home, "weekly_review", partition_key="2024-03-11")
    tags = week_range_tags(date(2023, 1, 2), date(2023, 1, 9))
    last = metadata(execute(home, "report_weeks", tags=tags, definitions=definitions), "weekly_reports")[
        "2023-01-09"
    ]
    assert "before the first pick" in last["note"]
    assert last["report"].startswith("# Weekly review: 11 March 2024")
