"""The real UI and daemon, driven by a real browser."""

import os
import re
import shutil
import signal
import struct
import sys
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import partial
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import psutil
import pytest

from reflection_assets import DecisionLog
from reflection_assets.defs.instance import open_instance
from reflection_assets.pipeline.runs import run_core
from reflection_assets.pipeline.steps import STEPS
from reflection_assets.reports.weeks import WEEK, week_start_of, weeks_between
from tests.support.browser import browser_page
from tests.support.commands import drop, pick
from tests.support.homes import EVERY_SWITCH, ROOT, make_home, random_walk, table, write_prices
from tests.support.servers import COMMAND, dagster_ui, graphql, wait_for
from tests.system.deployments import (
    DAYS,
    finished_run,
    let_sensor_rest,
    live_home,
    materialized,
    miss_one_monday,
)

ASSETS = sum(len(step.writes) for step in STEPS)


def our_warnings(output):
    """Dagster itself says that `dagster dev` has a successor."""
    return [
        line for line in output.splitlines() if re.search(r"(?i)warn|error", line) and "dg dev" not in line
    ]


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    """A year and a half of picks with no report yet, and a daemon that was off over a Monday."""
    home, picks = live_home(tmp_path_factory.mktemp("home"), DAYS[5:-20:4])
    run_core(home, [picks])
    with open_instance(home) as instance:
        miss_one_monday(home, instance)
        with dagster_ui([*COMMAND, "--home", home.root, "ui"]) as ui:
            scheduled = finished_run(instance, ui, lambda run: "dagster/schedule_name" in run.tags)
            let_sensor_rest(ui)
            yield SimpleNamespace(home=home, instance=instance, ui=ui, scheduled=scheduled)


@pytest.fixture(scope="module")
def page():
    with browser_page() as page:
        yield page


def test_it_starts_without_a_warning(live):
    assert our_warnings(live.ui.output.partition("pending_picks")[0]) == []


def test_the_scheduler_catches_up_on_the_missed_monday(live):
    due = datetime.fromisoformat(live.scheduled.tags[".dagster/scheduled_execution_time"])
    local = due.astimezone(ZoneInfo("America/New_York"))
    assert f"{local:%A %H:%M}" == "Monday 08:00"
    made = materialized(live.instance, live.scheduled)
    assert made.index(("lessons", None)) < made.index(("weekly_reports", str(local.date() - WEEK)))
    assert table(live.home.root, "weekly_reports")["week_start"].max() == local.date() - WEEK


def test_a_pick_appended_to_the_log_is_resolved_with_no_further_command(live):
    DecisionLog(live.home).store_decision("AAA", DAYS[-10], "Rating: Overweight")
    finished_run(live.instance, live.ui, lambda run: "1 new pick" in run.tags.get("reason", ""))
    assert re.search(rf"\[{DAYS[-10]} \| AAA \| Overweight \| .*% \| 5d\]", live.home.log_path.read_text())


def test_materialize_all_runs_every_asset_and_the_report_shows_on_its_page(live, page):
    earlier = set(live.instance.get_run_ids())
    page.goto(f"{live.ui.url}/asset-groups/")
    page.get_by_role("button", name="Materialize all").click()
    page.get_by_role("dialog").get_by_text("Latest", exact=True).click()
    page.get_by_role("button", name=re.compile("^Launch")).click()

    def assets():
        runs = [run for run in live.instance.get_runs() if run.run_id not in earlier and run.is_success]
        return {asset for run in runs for asset, _ in materialized(live.instance, run)}

    wait_for("every asset", lambda: len(assets()) == ASSETS, live.ui)
    page.goto(f"{live.ui.url}/assets/weekly_reports")
    newest = max((live.home.root / "logs/weekly_reflection").glob("*.md"))
    title = newest.read_text().splitlines()[0].lstrip("# ")
    heading = page.get_by_role("heading", name="Weekly review")
    button = page.get_by_text("Show Markdown")  # Dagster shows a short report without one
    heading.or_(button).first.wait_for()
    if button.count():
        button.first.click()
        heading = page.get_by_role("dialog").get_by_role("heading")
    assert heading.first.inner_text() == title


def test_a_year_of_weeks_is_backfilled_in_one_run(live, page):
    first = week_start_of(DAYS[20], live.home.settings)
    weeks = weeks_between(first, first + 51 * WEEK)
    reports = [live.home.root / f"logs/weekly_reflection/{week}.md" for week in weeks]
    before = [report.read_text() for report in reports]
    for report in reports:
        report.unlink()

    page.goto(f"{live.ui.url}/assets/weekly_reports")
    page.get_by_role("button", name="Materialize").first.click()
    page.get_by_text("Show all partitions").click()
    page.get_by_role("dialog").get_by_role("textbox").first.fill(f"[{weeks[0]}...{weeks[-1]}]")
    page.keyboard.press("Enter")
    page.get_by_role("dialog").get_by_text("52 partitions").first.wait_for()
    page.get_by_role("button", name=re.compile("^Launch")).click()

    run = finished_run(live.instance, live.ui, lambda run: str(weeks[-1]) in run.tags.values())
    assert [date.fromisoformat(week) for _, week in materialized(live.instance, run)] == weeks
    assert [report.read_text() for report in reports] == before


def test_plain_dagster_dev_starts_in_the_repositorys_root_without_a_warning(tmp_path):
    for name in ("pyproject.toml", "workspace.yaml", "dagster.yaml", "config.yaml"):
        shutil.copy(ROOT / name, tmp_path)
    for name in ("reflection_assets", "prompts"):
        shutil.copytree(ROOT / name, tmp_path / name)
    with dagster_ui([sys.executable, "-m", "dagster", "dev"], cwd=tmp_path) as ui:
        wait_for("a tick", lambda: "Nothing is new" in ui.output, ui)
        assert len(graphql(ui.url, "{ assetNodes { opName } }")["assetNodes"]) == ASSETS
        assert our_warnings(ui.output) == []


def check_shows(page, ui, asset, check, wanted):
    def text():
        page.goto(f"{ui.url}/assets/{asset}?view=checks&checkDetail={check}")
        page.get_by_text("Latest execution").wait_for()
        page.wait_for_timeout(1000)
        return re.search(wanted, page.inner_text("body"))

    return wait_for(f"{check} to show {wanted}", text, ui)


def test_each_red_check_turns_green_by_doing_what_it_says(tmp_path, page):
    home, _ = live_home(tmp_path, [])
    closes = random_walk(2, len(DAYS))
    write_prices(tmp_path, "CORE", closes[:50] + [close / 100 for close in closes[50:]], DAYS[0])
    rows = [pick("BOTL", date=DAYS[10]), pick("AAA", "Byu", DAYS[11]), pick("AAA", date="2024-13-45")]
    file = drop(home, "picks.csv", [*rows, pick("CORE", date=DAYS[9])])

    def mend(advice, typo, meant):
        lines = (tmp_path / advice["file"]).read_text().splitlines()
        row = int(advice["row"]) - 1
        assert typo in lines[row]
        lines[row] = lines[row].replace(typo, meant)
        file.write_text("\n".join(lines) + "\n")

    place = r"(?P<file>data/\S+), row (?P<row>\d+)"
    with dagster_ui([*COMMAND, "--home", home.root, "ui"]) as ui:
        shown = partial(check_shows, page, ui)
        mend(shown("realized_returns", "overdue_picks", f"Mend it in {place}"), "BOTL", "BOLT")
        mend(shown("decision_entries", "unknown_ratings", f"Mend it in {place}"), "Byu", "Buy")
        mend(shown("decision_entries", "rejected_rows", f"The first: {place}"), "2024-13-45", str(DAYS[12]))
        line = shown("price_histories", "suspect_prices", r"add this line to config.yaml: (.*)")[1]
        with (tmp_path / "config.yaml").open("a") as config:
            config.write(line + "\n")

        shown("price_histories", "suspect_prices", "No move is suspect")
        shown("realized_returns", "overdue_picks", "No pick is overdue")
        shown("decision_entries", "unknown_ratings", "Every rating is known")
        shown("decision_entries", "rejected_rows", "No row is kept aside")
    assert table(tmp_path, "realized_returns").status.tolist() == ["resolved"] * 4


def test_a_new_home_from_its_empty_site_through_each_way_of_mending_a_pick(tmp_path, page):
    home, _ = live_home(tmp_path, [], returns={"benchmark": "QQQ"})
    kept = [pick("AAA", date=DAYS[10]), pick("AAA", date=DAYS[30])]
    typos = {
        name: pick(name, date=DAYS[20 + n], text="Typo.") for n, name in enumerate(["COKE", "FB", "OOPS"])
    }

    def weeks():
        with suppress(TypeError, OSError):  # while the code location loads again
            node = 'assetNodeOrError(assetKey: {path: ["weekly_reports"]})'
            query = "{ " + node + " { ... on AssetNode { partitionKeys } } }"
            return graphql(ui.url, query)["assetNodeOrError"].get("partitionKeys", [])
        return []

    with dagster_ui([*COMMAND, "--home", home.root, "ui"]) as ui:
        shown = partial(check_shows, page, ui)
        page.goto(f"{ui.url}/assets/site")
        site = page.get_by_role("link", name="Open the site").get_attribute("href")
        page.goto(site)
        assert page.inner_text("h1") == "No site yet"
        assert len(weeks()) == 1

        file = drop(home, "picks.csv", [*kept, pick("BOLT", date=DAYS[15]), *typos.values()])
        other = drop(home, "other.csv", [pick("CORE", date=DAYS[12]), pick("CROE", date=DAYS[13])])
        shown("realized_returns", "benchmark_prices", "set returns.benchmark in config.yaml")
        shown("realized_returns", "overdue_picks", "4 picks overdue.*Mend it in data/inbox/picks.csv")
        wait_for("the weeks", lambda: weeks()[:1] == [str(week_start_of(DAYS[10], home.settings))], ui)

        make_home(tmp_path, review_agent=EVERY_SWITCH, returns={"benchmark": "SPY"})
        # One is mended, one with its thesis, one deleted, and one in a renamed file. A priced one goes too.
        drop(
            home,
            file.name,
            [*kept, typos["COKE"] | {"ticker": "CORE"}, typos["FB"] | {"ticker": "BOLT", "text": "New."}],
        )
        other.unlink()
        drop(home, "renamed.csv", [pick("CORE", date=DAYS[12]), pick("CORE", date=DAYS[13])])
        shown("realized_returns", "overdue_picks", "No pick is overdue")
        shown("realized_returns", "benchmark_prices", "No benchmark lacks prices")
        key, choice = shown(
            "decision_entries", "vanished_picks", r"in the UI, `?(\w+): (\w+)`? in the run config"
        ).groups()

        page.goto(f"{ui.url}/assets/decision_entries")
        page.get_by_role("button", name="Materialize").first.click(modifiers=["Shift"])
        launchpad = page.get_by_role("dialog")
        launchpad.locator(".CodeMirror-code", has_text="decision_entries").click()
        page.keyboard.press("Control+A")
        page.keyboard.insert_text(f"ops: {{decision_entries: {{config: {{{key}: {choice}}}}}}}")
        page.wait_for_timeout(3000)  # the page checks the config before it takes it
        launchpad.get_by_role("button", name="Materialize").last.click()
        page.wait_for_url("**/runs/**")
        shown("decision_entries", "vanished_picks", "No pick has vanished")

        page.goto(f"{ui.url}/assets/findings")
        page.get_by_text("No finding stands.").first.wait_for()
        page.get_by_role("link", name=site).first.wait_for()
    assert len(table(tmp_path, "decision_entries")) == 6


def test_the_address_that_it_prints_shows_the_assets(live, page):
    page.goto(re.search(r"Starting the UI at (\S+)", live.ui.output)[1])
    for asset in ("decision_entries", "realized_returns", "findings", "weekly_reports"):
        page.get_by_text(asset, exact=True).first.wait_for()


def test_the_sites_asset_leads_to_the_site(live, page):
    page.goto(f"{live.ui.url}/assets/site")
    page.goto(page.get_by_role("link", name="Open the site").get_attribute("href"))
    page.locator(".chart svg").first.wait_for()
    assert "calls" in page.inner_text("h1")


@pytest.mark.parametrize("stop", ["Ctrl+C", "SIGINT", "SIGTERM"])
def test_it_stops_cleanly(tmp_path, stop):
    home, _ = live_home(tmp_path, [])
    with dagster_ui([*COMMAND, "--home", home.root, "ui"]) as ui:
        wait_for("a tick", lambda: "Nothing is new" in ui.output, ui)
        family = psutil.Process(ui.popen.pid).children(recursive=True)
        if stop == "Ctrl+C":  # a terminal sends it to the whole group
            os.killpg(ui.popen.pid, signal.SIGINT)
        else:
            ui.popen.send_signal(getattr(signal, stop))
        assert ui.wait() == 0
        wait_for("its processes to end", lambda: all(map(has_ended, family)))
        assert "Traceback" not in ui.output


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_the_schedule_fires_by_itself_when_its_hour_comes(tmp_path):
    """A zone's offset need not be whole hours, so one is written in which an hour is about to begin."""
    due = (datetime.now(UTC) + timedelta(seconds=100)).replace(second=0, microsecond=0)
    ahead = timedelta(minutes=60 - due.minute)
    local = due + ahead
    (zones := tmp_path / "zones" / "Etc").mkdir(parents=True)
    counts = struct.pack(">6l", 0, 0, 0, 0, 1, 4)  # no transitions, one offset, and its name
    (zones / "GMT-1").write_bytes(
        b"TZif" + bytes(16) + counts + struct.pack(">lbb", ahead.seconds, 0, 0) + b"TST\0"
    )
    home, picks = live_home(tmp_path / "home", DAYS[-30:-10:4], timezone="Etc/GMT-1")
    run_core(home, [picks])
    hour = {"weekly_reflection_day": local.weekday(), "weekly_reflection_hour": local.hour}
    make_home(home.root, timezone="Etc/GMT-1", review_agent=EVERY_SWITCH | hour)

    words = [*COMMAND, "--home", home.root, "ui"]
    with open_instance(home) as instance, dagster_ui(words, env={"PYTHONTZPATH": zones.parent}) as ui:
        run = finished_run(instance, ui, lambda run: "dagster/schedule_name" in run.tags)
    assert datetime.fromisoformat(run.tags[".dagster/scheduled_execution_time"]) == due
    assert table(home.root, "weekly_reports")["closed"].sum() == 5
