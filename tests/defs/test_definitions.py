import subprocess
import sys

import dagster as dg
import pytest

from reflection_assets.defs import build_definitions
from reflection_assets.defs.instance import open_instance
from reflection_assets.defs.launch import run_everything
from reflection_assets.errors import InputError, ReflectionError
from tests.defs.runs import small_home
from tests.support.homes import ROOT, make_home, table
from tests.support.servers import free_port

GROUPS = {
    "delivery": ["notices"],
    "inputs": ["decision_entries", "fills", "rejected_rows", "price_histories"],
    "outcomes": ["market_contexts", "realized_returns"],
    "memory": [
        "findings",
        "finding_events",
        "finding_searches",
        "finding_calls",
        "lesson_events",
        "lessons",
        "reflections",
    ],
    "review": [
        "memory_evaluations",
        "leaderboards",
        "site",
        "replays",
        "prompt_evaluations",
        "diagnoses",
        "scorecards",
        "weekly_reports",
    ],
}


def specs(definitions):
    return {spec.key.to_user_string(): spec for spec in definitions.resolve_all_asset_specs()}


@pytest.fixture(params=["in_process", "celery"])
def definitions(request, tmp_path):
    return build_definitions(make_home(tmp_path, execution={"executor": request.param}).root)


@pytest.mark.slow
def test_the_entry_point_loads_in_the_repository_without_a_warning():
    code = "import dagster; from reflection_assets.definitions import defs; defs.validate_loadable(defs)"
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.filterwarnings("error::dagster.BetaWarning", "error::dagster.PreviewWarning")
def test_names_are_pinned(definitions):
    dg.Definitions.validate_loadable(definitions)
    assert {name: spec.group_name for name, spec in specs(definitions).items()} == {
        name: group for group, names in GROUPS.items() for name in names
    }
    assert [job.name for job in definitions.jobs] == ["refresh", "weekly_review", "report_weeks"]
    assert [each.name for each in (*definitions.sensors, *definitions.schedules)] == [
        "pending_picks",
        "failed_runs",
        "weekly_review_schedule",
    ]
    assert sorted(key.to_user_string() for check in definitions.asset_checks for key in check.check_keys) == [
        "decision_entries:duplicate_keys",
        "decision_entries:rejected_rows",
        "decision_entries:unknown_ratings",
        "decision_entries:vanished_picks",
        "lessons:too_few_trades",
        "notices:undelivered_notices",
        "price_histories:suspect_prices",
        "realized_returns:benchmark_prices",
        "realized_returns:disagreeing_tags",
        "realized_returns:overdue_picks",
        "realized_returns:reconciliation",
    ]


def test_every_asset_gives_its_grain_and_documents_its_columns(definitions):
    for name, spec in specs(definitions).items():
        assert "one row" in spec.description.lower(), name
        assert spec.kinds == {"parquet"}
        assert spec.code_version
        columns = spec.metadata["dagster/column_schema"].columns
        assert columns and all(column.description for column in columns), name


def test_celery_changes_neither_the_graph_nor_the_run_config(tmp_path):
    alone, shared = (
        build_definitions(make_home(tmp_path / name, execution={"executor": name}).root)
        for name in ("in_process", "celery")
    )
    for name, spec in specs(alone).items():
        assert {dep.asset_key for dep in spec.deps} == {dep.asset_key for dep in specs(shared)[name].deps}
    config = {"ops": {"reflections": {"config": {"tickers": ["AAA"], "last_date": "2024-03-08"}}}}
    resolved = dg.validate_run_config(shared.resolve_job_def("refresh"), config)["ops"]
    assert resolved["reflections.reflections_bucket"]["config"]["tickers"] == ["AAA"]


def test_an_existing_deployment_merges_it_with_its_own_assets_and_executor(tmp_path):
    home = small_home(tmp_path)

    @dg.asset(deps=["realized_returns"])
    def resolved_picks() -> int:
        return int((table(home.root, "realized_returns")["status"] == "resolved").sum())

    theirs = dg.Definitions(
        assets=[resolved_picks],
        jobs=[dg.define_asset_job("nightly", dg.AssetSelection.assets(resolved_picks).upstream())],
        executor=dg.multiprocess_executor,
    )
    merged = dg.Definitions.merge(theirs, build_definitions(home.root))

    dg.Definitions.validate_loadable(merged)
    assert merged.resolve_job_def("nightly").executor_def.name == "multiprocess"
    assert merged.resolve_job_def("refresh").executor_def.name == "in_process"
    assert merged.resolve_job_def("nightly").execute_in_process().output_for_node("resolved_picks") == 3


def test_celery_without_its_extra_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "reflection_assets.defs.celery_executor", raising=False)
    monkeypatch.setitem(sys.modules, "dagster_celery.executor", None)
    with pytest.raises(InputError, match=r"pip install '\.\[celery\]'"):
        run_everything(make_home(tmp_path, execution={"executor": "celery"}))


def test_a_broker_that_is_down_is_named_without_its_password(tmp_path):
    port = free_port()
    execution = {"executor": "celery", "broker_url": f"redis://:secret@127.0.0.1:{port}/0"}
    with pytest.raises(ReflectionError, match=f"redis://127.0.0.1:{port}/0 cannot be reached") as raised:
        run_everything(make_home(tmp_path, execution=execution))
    assert "secret" not in str(raised.value)


def test_a_run_from_the_ui_also_fails_on_a_broker_that_is_down(tmp_path):
    home = make_home(
        tmp_path, execution={"executor": "celery", "broker_url": f"redis://127.0.0.1:{free_port()}"}
    )
    job = dg.build_reconstructable_job(
        "reflection_assets.defs.launch", "job_for_workers", ("refresh", str(tmp_path), None)
    )
    with open_instance(home) as instance:
        events = dg.execute_job(job, instance).all_events
    (failure,) = [event for event in events if event.is_job_failure]
    assert "cannot be reached" in failure.job_failure_data.error.message


def test_a_broker_that_is_not_redis_is_refused(tmp_path):
    with pytest.raises(InputError, match="must name a Redis server"):
        run_everything(
            make_home(tmp_path, execution={"executor": "celery", "broker_url": "amqp://localhost"})
        )


def test_named_homes_merge_with_each_other_and_with_assets_of_the_same_names(tmp_path):
    @dg.asset
    def scorecards():
        pass

    desks = [build_definitions(make_home(tmp_path / name).root, name=name) for name in ("tech", "value")]
    merged = dg.Definitions.merge(
        *desks, dg.Definitions([scorecards], jobs=[dg.define_asset_job("refresh", [scorecards])])
    )
    dg.Definitions.validate_loadable(merged)
    tech = desks[0]
    named = [*(one.name for one in (*tech.jobs, *tech.sensors, *tech.schedules)), *tech.resources]
    assert len(named) == 7 and all(name.startswith("tech_") for name in named)
    specs = tech.resolve_all_asset_specs()
    assert {spec.key.path[0] for spec in specs} == {"tech"}
    assert all(spec.freshness_policy for spec in specs)


def test_a_code_location_whose_home_is_absent_fails_and_says_so(tmp_path):
    with pytest.raises(InputError, match=r"There is no home at .*unmounted"):
        build_definitions(tmp_path / "unmounted")
    assert not (tmp_path / "unmounted").exists()
