"""Real workers, Redis and Postgres. Each test starts from an empty home at the same path."""

import json
import shutil
from contextlib import ExitStack
from types import SimpleNamespace

import dagster as dg
import pytest
import redis
import yaml

from reflection_assets import DecisionLog
from reflection_assets.defs.instance import open_instance
from reflection_assets.defs.launch import run_everything, run_job
from reflection_assets.errors import InputError, ReflectionError
from reflection_assets.storage.tables import bucket_of, part_name
from tests.support import fake_anthropic
from tests.support.homes import assert_same_tables, make_home, table
from tests.support.servers import (
    COMMAND,
    Process,
    celery_worker,
    dagster_ui,
    graphql,
    postgres_server,
    redis_server,
    wait_for,
)
from tests.system.deployments import DAYS, TICKERS, finished_run, let_sensor_rest, live_home, miss_one_monday

PICKED_ON = DAYS[-30:-6:2]


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """The same picks, run in one process."""
    home, picks = live_home(tmp_path_factory.mktemp("alone"), PICKED_ON)
    return SimpleNamespace(root=home.root, results=run_everything(home, [picks]))


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    root = tmp_path_factory.mktemp("shared")
    with redis_server() as broker, postgres_server() as database, ExitStack() as stack:
        home, picks = live_home(root, PICKED_ON, execution={"executor": "celery", "broker_url": broker})
        storage = {"storage": {"postgres": {"postgres_url": database}}, "telemetry": {"enabled": False}}
        (root / "dagster.yaml").write_text(yaml.safe_dump(storage))
        instance = stack.enter_context(open_instance(home))
        yield SimpleNamespace(
            home=home, picks=picks, broker=broker, instance=instance, stack=stack, workers={}
        )


@pytest.fixture
def cluster(services):
    root, workers = services.home.root, services.workers
    for folder in ("data", "logs"):
        shutil.rmtree(root / folder, ignore_errors=True)
    for name in ("one", "two"):
        if name not in workers or workers[name].popen.poll() is not None:
            workers[name] = services.stack.enter_context(celery_worker(root, name))
    for worker in workers.values():
        wait_for("a worker", lambda worker=worker: " ready." in worker.output, worker)
    return services


def deliveries(instance, run):
    """The step and the worker of each delivery."""
    events = [
        entry.dagster_event for entry in instance.all_logs(run.run_id, dg.DagsterEventType.ENGINE_EVENT)
    ]
    return [
        (event.step_key, worker.value.partition("@")[0])
        for event in events
        if (worker := event.engine_event_data.metadata.get("Celery worker"))
    ]


def figures(summary):
    return {name: value for name, value in summary.items() if not isinstance(value, str)}


def newest_run(instance, job):
    return instance.get_runs(dg.RunsFilter(job_name=job), limit=1)[0]


def test_two_workers_share_the_buckets_and_give_the_tables_and_counts_of_one_process(cluster, alone):
    results = run_everything(cluster.home, [cluster.picks])

    assert_same_tables(alone.root, cluster.home.root)
    for asset, counts in alone.results.assets.items():
        assert figures(results.assets[asset]) == figures(counts), asset
    delivered = deliveries(cluster.instance, newest_run(cluster.instance, "weekly_review"))
    by_bucket = [(step, worker) for step, worker in delivered if "[" in step]
    assert sorted(step for step, _ in by_bucket) == sorted(
        f"{asset}.{asset}_bucket[{part_name(bucket)}]"
        for asset in ("realized_returns", "market_contexts", "reflections")
        for bucket in set(map(bucket_of, TICKERS))
    )
    assert len(by_bucket) == 9
    assert {worker for _, worker in by_bucket} == {"one", "two"}
    assert type(cluster.instance.run_storage).__name__ == "PostgresRunStorage"


def test_a_worker_without_the_key_writes_no_reflection_by_rule(cluster, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", fake_anthropic.DUMMY_KEY)
    with pytest.raises(InputError, match="ANTHROPIC_API_KEY is not set on the worker"):
        run_job(cluster.home, cluster.instance, "refresh", assets=["reflections"])
    assert not (cluster.home.warehouse.folder / "reflections").exists()


def test_the_schedule_the_sensor_and_the_ui_run_on_the_workers(cluster):
    home, instance = cluster.home, cluster.instance
    miss_one_monday(home, instance)
    with dagster_ui([*COMMAND, "--home", home.root, "ui"]) as ui:
        scheduled = finished_run(instance, ui, lambda run: "dagster/schedule_name" in run.tags)
        let_sensor_rest(ui)
        for ticker in TICKERS[:2]:
            DecisionLog(home).store_decision(ticker, DAYS[-20], "Rating: Buy")
        sensed = finished_run(instance, ui, lambda run: "new pick" in run.tags.get("reason", ""))
        wait_for("both picks", lambda: len(table(home.root, "reflections")) == 2, ui)
        wait_for("every run", lambda: all(run.is_finished for run in instance.get_runs()), ui)
        selector = {"repositoryLocationName": "reflection_assets", "repositoryName": "__repository__"}
        selector |= {"jobName": "__ASSET_JOB", "assetSelection": [{"path": ["reflections"]}]}
        config = {"ops": {"reflections": {"config": {"tickers": ["AAA"]}}}}
        launched = graphql(
            ui.url,
            "mutation($p: ExecutionParams!) { launchRun(executionParams: $p) "
            "{ __typename ... on LaunchRunSuccess { run { id } } } }",
            p={"selector": selector | {"assetCheckSelection": []}, "runConfigData": json.dumps(config)},
        )["launchRun"]
        by_hand = finished_run(instance, ui, lambda run: run.run_id == launched["run"]["id"])
    for run in (scheduled, sensed, by_hand):
        assert any("reflections_bucket[" in step for step, _ in deliveries(instance, run))


def test_a_run_finishes_with_the_same_tables_when_a_worker_is_killed_in_a_step(cluster, alone):
    home, instance, bucket = cluster.home, cluster.instance, bucket_of(TICKERS[0])
    step = f"realized_returns.realized_returns_bucket[{part_name(bucket)}]"
    earlier = set(instance.get_run_ids())

    def started():
        runs = [run for run in instance.get_runs() if run.run_id not in earlier]
        starts = instance.all_logs(runs[0].run_id, dg.DagsterEventType.STEP_START) if runs else []
        return any(entry.step_key == step for entry in starts) and runs[0]

    with ExitStack() as held, Process([*COMMAND, "--home", home.root, "run", cluster.picks]) as command:
        held.enter_context(home.warehouse.lock(f"realized_returns-{bucket:02d}"))  # stalls the step
        run = wait_for("the step", started, command)
        with redis.Redis.from_url(cluster.broker) as broker:
            # A live worker renews its claim, or a long step would be given to another as well.
            taken = dict(broker.zrange("unacked_index", 0, -1, withscores=True))
            wait_for(
                "a renewal",
                lambda: any((broker.zscore("unacked_index", claim) or 0) > at for claim, at in taken.items()),
                command,
            )
        victim = dict(deliveries(instance, run))[step]
        cluster.workers[victim].kill()
        held.close()
        assert command.wait() == 0, command.output

    survivor = ({"one", "two"} - {victim}).pop()
    assert [worker for key, worker in deliveries(instance, run) if key == step] == [victim, survivor]
    assert_same_tables(alone.root, home.root)


def test_a_home_that_no_worker_serves_says_how_to_start_one(services, tmp_path):
    home = make_home(tmp_path, execution={"executor": "celery", "broker_url": services.broker})
    with pytest.raises(ReflectionError, match=r"No worker serves this home .* celery -A reflection_assets"):
        run_everything(home)
