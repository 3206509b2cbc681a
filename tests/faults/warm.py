"""Imported by the process that children are forked from, so that they start with no imports to do."""

import gc
import os
import tempfile
from pathlib import Path

from tests.faults.busy_home import busy_home
from tests.support.commands import command
from tests.support.fake_anthropic import FakeAnthropic

with tempfile.TemporaryDirectory() as folder, FakeAnthropic() as claude:
    os.environ.update(claude.env)
    command(busy_home(Path(folder)).root, "run")
del os.environ["ANTHROPIC_API_KEY"]
gc.collect()
gc.freeze()
