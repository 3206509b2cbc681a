"""`kill -9` of a real run, at seeded moments spread over its work."""

import random
import signal

import pandas as pd
import pytest

from reflection_assets.decisions.log.file import LogFile
from tests.faults.busy_home import NOTE, REFLECTED, busy_home
from tests.faults.children import Child, run_counting_steps
from tests.support.fake_anthropic import serving
from tests.support.homes import assert_same_tables

MOMENTS = 50


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    home = busy_home(tmp_path_factory.mktemp("undisturbed"))
    with pytest.MonkeyPatch.context() as monkeypatch, serving(monkeypatch) as claude:
        steps = Child(run_counting_steps, home.root).result()
    assert len(claude.requests) > REFLECTED  # the week's prose is paid for too
    return home, steps, claude.prompts


def saved_replies(home):
    journals = home.root.glob("data/journal/replies/*.jsonl")
    return sum(path.read_bytes().count(b"\n") for path in journals)


@pytest.mark.parametrize("moment", range(MOMENTS))
def test_a_killed_run_leaves_whole_files_and_the_next_one_finishes_it(
    tmp_path, monkeypatch, undisturbed, moment
):
    expected, steps, prompts = undisturbed
    home, rng = busy_home(tmp_path), random.Random(moment)
    logged = {entry.decision_id for entry in LogFile(home.log_path).read().entries}
    with serving(monkeypatch) as claude:
        killed = Child(
            run_counting_steps, tmp_path, int((moment + rng.random()) / MOMENTS * steps), rng.random() / 200
        )
        assert (killed.result(), killed.process.exitcode) == (None, -signal.SIGKILL)
    asked_before, saved = claude.prompts, saved_replies(home)

    log = LogFile(home.log_path).read()
    assert log.content.startswith(NOTE) and not log.problems
    opened = {folder.name: pd.read_parquet(folder) for folder in tmp_path.glob("data/warehouse/*/")}
    rotated = logged - {entry.decision_id for entry in log.entries}
    assert rotated <= set(opened.get("reflections", {}).get("decision_id", ()))

    with serving(monkeypatch) as claude:
        assert Child(run_counting_steps, tmp_path).result()
    assert_same_tables(expected.root, tmp_path)
    assert home.log_path.read_bytes() == expected.log_path.read_bytes()
    assert sum("output_config" in body for body in claude.requests) == REFLECTED - saved
    assert len(asked_before) + len(claude.requests) <= len(prompts) + home.settings.llm.max_concurrency
