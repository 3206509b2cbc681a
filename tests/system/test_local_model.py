"""A real llama.cpp server. Its model is tiny, so this tests the protocol and the handling of poor replies."""

import subprocess
import sys
from pathlib import Path

import pytest

from reflection_assets.reflection.model.validation import cites_alpha
from tests.support.commands import command, pick, rising_home
from tests.support.homes import ROOT, sessions, table, write_picks
from tests.support.servers import llama_server, program

SIMPLE_PROMPT = "The call had an alpha of {{ alpha }}. Say so in two short sentences."


@pytest.fixture(scope="module")
def server():
    program("llama-server")
    model = Path(sys.prefix) / "smollm2-135m-instruct.gguf"
    if not model.exists():  # in a process of its own, as tests may not reach the network
        subprocess.run([sys.executable, "-m", "tests.support.small_model", model], cwd=ROOT, check=True)
    with llama_server(model) as server:
        yield server


def home_on(server, root):
    prices = {"input_usd_per_mtok": 1, "output_usd_per_mtok": 1}
    llm = {"provider": "openai", "base_url": server.url, "model": "smollm2", "max_concurrency": 1, **prices}
    return rising_home(root, as_of="2024-04-29", llm=llm)


def test_its_reflections_are_stored_if_sound_and_else_wait_with_the_cause(server, tmp_path):
    home_on(server, tmp_path)
    (tmp_path / "prompts").mkdir()
    (tmp_path / "prompts/reflection.md").write_text(SIMPLE_PROMPT)
    picks = [pick(date=day, thesis="Demand is strong.") for day in sessions("2024-03-04", 6)]
    command(tmp_path, "run", write_picks(tmp_path / "picks.csv", picks))
    written, status = table(tmp_path, "reflections"), command(tmp_path, "status", "--json").json
    assert len(written) > 0
    assert len(written) + len(status["reflections_waiting"]) == 6
    assert all(
        row.author == "smollm2" and row.input_tokens > 0 and cites_alpha(row.text, row.alpha)
        for row in written.itertuples()
    )
    assert all("failed twice" in cause for cause in status["reflections_waiting"].values())
    command(tmp_path, "run")
    assert command(tmp_path, "status", "--json").json["spent_total_usd"] == status["spent_total_usd"] > 0


def test_it_drives_picks(server, tmp_path):
    home = home_on(server, tmp_path)
    done = command(tmp_path, "picks", "NVDA", "--reflect", expect=None)
    print(done)
    assert done.code == 0
    assert "| NVDA |" in home.log_path.read_text()
