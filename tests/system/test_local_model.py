"""A real llama.cpp server. Its model is tiny, so this tests the protocol and the handling of poor replies."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from reflection_assets import DecisionLog
from reflection_assets.domain.ratings import find_rating
from reflection_assets.llm.budget import spent_total
from reflection_assets.reflection.model.validation import cites_alpha
from tests.support.commands import command, pick, rising_home
from tests.support.homes import ROOT, sessions, table, write_picks
from tests.support.servers import llama_server, program

# The shipped prompts are too hard for it, but it can follow an example.
EASY_PROMPTS = {
    "reflection": 'Copy this: {"reflection": "The call had an alpha of {{ alpha }}. The thesis held.", '
    '"lesson": "None.", "source_type": "factual"}',
    "portfolio_manager": "Example answer:\nRating: Buy\n\n{{ ticker }} is rising. Answer in the same form.",
}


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


def use_easy_prompts(root):
    (root / "prompts").mkdir()
    for name, text in EASY_PROMPTS.items():
        (root / "prompts" / f"{name}.md").write_text(text)


@pytest.mark.parametrize("is_easy", [True, False])
def test_its_reflections_are_stored_if_sound_and_else_wait_with_the_cause(server, tmp_path, is_easy):
    home_on(server, tmp_path)
    if is_easy:
        use_easy_prompts(tmp_path)
    picks = [
        pick(date=day, thesis="Demand is strong.") for day in sessions("2024-03-04", 4 if is_easy else 1)
    ]
    command(tmp_path, "run", write_picks(tmp_path / "picks.csv", picks))
    written, status = table(tmp_path, "reflections"), command(tmp_path, "status", "--json").json
    assert len(written) >= is_easy
    assert len(written) + len(status["reflections_waiting"]) == len(picks)
    for row in written.itertuples():
        assert (row.author, row.input_tokens > 0, cites_alpha(row.text, row.alpha)) == ("smollm2", True, True)
    assert all("failed twice" in cause for cause in status["reflections_waiting"].values())
    command(tmp_path, "run")
    assert command(tmp_path, "status", "--json").json["spent_total_usd"] == status["spent_total_usd"] > 0


def test_it_drives_picks(server, tmp_path):
    home = home_on(server, tmp_path)
    use_easy_prompts(tmp_path)
    done = command(tmp_path, "picks", "NVDA", "--reflect")
    (saved,) = (path.read_text().splitlines()[-1] for path in home.journals.glob("answers/*.jsonl"))
    answer = json.loads(saved)["text"]
    (entry,) = DecisionLog(home).get_pending_entries()
    assert (entry["rating"], answer in entry["decision"]) == (find_rating(answer), True)
    assert ("states no single rating" in done.err) == (entry["rating"] == "REVIEW")
    spent = spent_total(home)
    command(tmp_path, "picks", "NVDA")
    assert spent_total(home) == spent > 0
