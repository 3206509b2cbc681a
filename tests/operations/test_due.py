import pytest

from reflection_assets.pipeline.due import work_due
from reflection_assets.pipeline.runs import run_steps
from reflection_assets.pipeline.steps import STEPS
from tests.support.commands import entry, rising_home, write_log


@pytest.mark.parametrize("table", ["realized_returns", "findings", "reflections", "lesson_events", "site"])
@pytest.mark.slow
def test_work_is_due_wherever_a_run_died(tmp_path, table):
    home = rising_home(tmp_path)
    write_log(home, entry())
    steps = [step for step in STEPS if not step.weekly_switch]
    run_steps(home, steps[: [step.name for step in steps].index(table)])
    assert work_due(home)
    run_steps(home, steps)
    assert work_due(home) is None
