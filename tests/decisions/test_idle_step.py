"""A run with nothing to store does not need pandas, which is slow to import."""

import subprocess
import sys

from tests.support.exports import imported
from tests.support.homes import ROOT, make_home

LEDGER = "time,ticker,side,quantity,price\n2024-03-05 15:00Z,NVDA,buy,10,100"
# pyarrow imports pandas if it can, and does without it otherwise.
SCRIPT = """
import sys
class NoPandas:
    def find_spec(self, name, *_):
        if name == "pandas":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, NoPandas())
from reflection_assets.decisions.step import update_decisions
from reflection_assets.home import Home
print(update_decisions(Home.open(sys.argv[1]))["rows"])
"""


def test_the_step_runs_without_pandas_when_nothing_is_new(tmp_path):
    imported(make_home(tmp_path), LEDGER)
    done = subprocess.run([sys.executable, "-c", SCRIPT, tmp_path], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr, done.stdout.strip()) == (0, "", "1")
