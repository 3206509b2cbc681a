import pytest

from reflection_assets.pipeline import steps
from reflection_assets.pipeline.due import work_due
from reflection_assets.pipeline.runs import run_core
from tests.support.commands import entry, rising_home, write_log


@pytest.mark.parametrize(
    "step", ["update_returns", "update_reflections", "sync_log", "update_lesson_events", "update_lessons"]
)
@pytest.mark.slow
def test_work_is_due_wherever_a_run_died(tmp_path, monkeypatch, step):
    def die(*args, **kwargs):
        raise KeyboardInterrupt

    home = rising_home(tmp_path)
    write_log(home, entry())
    with monkeypatch.context() as dying, pytest.raises(KeyboardInterrupt):
        dying.setattr(steps, step, die)
        run_core(home)
    assert work_due(home)
    run_core(home)
    assert work_due(home) is None
