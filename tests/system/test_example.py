"""The example project: a fund's own assets over a SQL database feed two desks, in the real UI."""

import shutil
import sys
from contextlib import suppress

import dagster as dg
import pytest
import sqlalchemy

from tests.support.browser import browser_page
from tests.support.homes import ROOT, table
from tests.support.receivers import webhook
from tests.support.servers import dagster_ui, graphql, postgres_server, wait_for

LAUNCH = """mutation($assets: [AssetKeyInput!]) { launchRun(executionParams: {selector: {
  repositoryLocationName: "fund.definitions", repositoryName: "__repository__", jobName: "__ASSET_JOB",
  assetSelection: $assets}}) { __typename } }"""


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(ROOT / "examples" / "fund", tmp_path / "fund")


def test_two_desks_follow_a_postgres_database_with_nobody_touching_anything(project, tmp_path):
    tech, value = project / "desks" / "tech", project / "desks" / "value"
    with (tech / "config.yaml").open("a") as config:
        config.write("notify: {url_env: TECH_DESK_URLS}\n")

    def rows(home, name):
        with suppress(OSError):
            return table(home, name).to_dict("records")
        return []

    def ratings(home):
        return {row["input_id"]: row["rating"] for row in rows(home, "decision_entries")}

    def materialize(*names):
        launched = graphql(ui.url, LAUNCH, assets=[{"path": ["fund", name]} for name in names])
        assert launched["launchRun"]["__typename"] == "LaunchRunSuccess"

    def sql(*statements):
        with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).begin() as connection:
            return [connection.exec_driver_sql(statement) for statement in statements]

    (history := tmp_path / "history").mkdir()
    shutil.copy(project / "dagster.yaml", history)
    with postgres_server() as url, webhook() as hook:
        url = url.replace("dagster@", "dagster:hunter2secret@")
        environment = {"FUND_DB": url, "TECH_DESK_URLS": hook.url, "DAGSTER_HOME": history}
        with dagster_ui([sys.executable, "-m", "dagster", "dev"], cwd=project, env=environment) as ui:
            materialize("ratings", "prices")
            wait_for(
                "both desks", lambda: all(len(rows(desk, "reflections")) >= 20 for desk in (tech, value)), ui
            )
            assert len(ratings(tech)) == len(ratings(value)) == 24

            before = ratings(tech)
            sql(
                "INSERT INTO ratings SELECT 100, desk, date + 1, ticker, 'Buy' FROM ratings WHERE "
                "rating_id = 0",
                "UPDATE ratings SET rating = 'Underweight' WHERE rating_id = 1",
                "DELETE FROM ratings WHERE rating_id = 2",
            )
            del before["2"]
            wanted = before | {"100": "Buy", "1": "Underweight"}
            wait_for("the changes", lambda: ratings(tech) == wanted, ui)

            with browser_page() as page:
                page.goto(f"{ui.url}/assets/tech/decision_entries?view=lineage&lineageScope=upstream")
                page.get_by_text("ratings", exact=True).first.wait_for()

            sql("DELETE FROM ratings WHERE desk = 'tech'")
            wait_for(
                "a notice",
                lambda: any("would lose 24 of its 24" in post["message"] for post in hook.posts),
                ui,
            )
            assert ratings(tech) == wanted
            nodes = graphql(ui.url, "{ assetNodes { assetKey { path } dependencyKeys { path } } }")[
                "assetNodes"
            ]
            printed = ui.output
    reads = {
        "/".join(node["assetKey"]["path"]): ["/".join(key["path"]) for key in node["dependencyKeys"]]
        for node in nodes
    }
    assert reads["tech/decision_entries"] == reads["value/decision_entries"] == ["fund/ratings"]
    assert "fund/prices" in reads["value/price_histories"]
    kept = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"hunter2" not in kept + printed.encode()


def test_a_materialization_starts_one_run_and_a_corrected_price_is_followed(project, monkeypatch):
    monkeypatch.setenv("FUND_DB", f"sqlite:///{project}/fund.db")
    monkeypatch.syspath_prepend(project)
    from fund.assets import prices, ratings
    from fund.database import engine
    from fund.definitions import defs

    definitions, cursor = defs(), None
    sensor = definitions.resolve_sensor_def("value_pending_picks")

    def reasons_run():
        nonlocal cursor
        with dg.build_sensor_context(
            instance, cursor, resources=definitions.resources, definitions=definitions
        ) as context:
            tick = sensor.evaluate_tick(context)
        cursor = tick.cursor
        for request in tick.run_requests:
            definitions.resolve_job_def("value_refresh").execute_in_process(
                instance=instance, tags=request.tags
            )
        return [request.tags["reason"] for request in tick.run_requests]

    with dg.DagsterInstance.ephemeral() as instance:
        dg.materialize([prices, ratings], instance=instance)
        assert "fund/ratings was materialized" in reasons_run()[0]
        assert reasons_run() == []
        first = table(project / "desks/value", "realized_returns").sort_values("date").iloc[0]
        with engine().begin() as connection:
            connection.exec_driver_sql(
                "UPDATE prices SET close = close * 1.1 WHERE ticker = ? AND date = ?",
                (first.ticker, str(first.exit_date)),
            )
        instance.report_runless_asset_event(dg.AssetMaterialization(["fund", "prices"]))
        assert reasons_run() == ["fund/prices was materialized"]
        assert reasons_run() == []
    corrected = table(project / "desks/value", "realized_returns").set_index("decision_id").raw_return
    assert corrected[first.decision_id] == pytest.approx(1.1 * (1 + first.raw_return) - 1)
