"""A provider other than the default: one class and one row, with no key and no batches."""

import json
import re

import pytest

from reflection_assets.config.providers import PROVIDERS, Vendor
from reflection_assets.errors import InputError
from reflection_assets.llm import retries
from reflection_assets.llm.ask import ask
from reflection_assets.llm.budget import spent_today
from reflection_assets.llm.messages import FINISHED, CallFailed, Reply
from reflection_assets.llm.provider import model_available, why_no_model
from reflection_assets.reflection.step import estimate_reflections, waiting_reflections
from tests.reflection.outcomes import pick, picks, reflections, store, why_due
from tests.support.homes import ROOT, make_home
from tests.support.steps import update_reflections

GOOD = json.dumps({"reflection": "The alpha was +1.2%. The thesis held."})
script = []  # what the parrot says or raises next; GOOD once it is empty
heard = []

PRICES = {"input_usd_per_mtok": 1, "output_usd_per_mtok": 5}


class Parrot:
    def __init__(self, settings, key):
        pass

    def send(self, request):
        heard.append(request.prompt)
        said = script.pop(0) if script else GOOD
        if isinstance(said, CallFailed):
            raise said
        return Reply(said, FINISHED, input_tokens=1000, output_tokens=200)

    def close(self):
        pass


@pytest.fixture(autouse=True)
def parrot(monkeypatch):
    monkeypatch.setitem(
        PROVIDERS, "parrot", Vendor("Polly", f"{__name__}:Parrot", "PARROT_KEY", needs_key=False)
    )
    monkeypatch.setattr(retries, "FIRST_PAUSE_SECONDS", 0)
    script.clear()
    heard.clear()


def parrot_home(root, rows=(), **llm):
    home = make_home(root, llm={"provider": "parrot", "model": "grey", **PRICES, **llm})
    store(home, rows)
    return home


def test_it_writes_reflections_that_are_paid_for_once_and_never_batched(tmp_path):
    home = parrot_home(tmp_path, picks(5), batch_threshold=2)
    assert estimate_reflections(home)["by_batch"] is False
    assert [update_reflections(home)["calls"] for _ in range(2)] == [5, 0]
    assert [row["author"] for row in reflections(home).values()] == ["grey"] * 5
    assert spent_today(home) == pytest.approx(5 * 0.002)


def test_it_shares_the_retries_and_the_check_of_replies(tmp_path):
    script.extend([CallFailed("Busy.", status=429), "Not JSON", "Not JSON"])
    home = parrot_home(tmp_path, [pick()])
    assert update_reflections(home)["rows"] == 0
    assert len(heard) == 3
    assert waiting_reflections(home)["2024-05-10:NVDA"].startswith("Polly's reply failed twice")


def test_it_shares_the_budget_and_the_saved_answers(tmp_path):
    assert update_reflections(parrot_home(tmp_path, [pick()], daily_budget_usd=0))["waiting"] == 1
    assert [ask(parrot_home(tmp_path), "Why?", key="why") for _ in range(2)] == [GOOD, GOOD]
    assert heard == ["Why?"]


def test_auto_never_turns_to_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PARROT_KEY", "cracker")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "")
    home = make_home(tmp_path)
    assert (model_available(home), why_no_model(home)) == (False, "ANTHROPIC_API_KEY is not set")


def test_the_batch_of_another_provider_is_left_open_with_a_warning(tmp_path, claude, caplog):
    home = make_home(tmp_path, llm={"batch_threshold": 1})
    store(home, [pick()])
    update_reflections(home)
    home = parrot_home(tmp_path, [pick()])
    assert (update_reflections(home)["open_batches"], heard) == (1, [])
    assert "cannot be collected: Polly has no batches" in caplog.text
    assert why_due(home) != "a batch is open"


def test_a_wrong_name_is_refused_with_those_of_the_table(tmp_path):
    with pytest.raises(InputError, match="'auto', 'anthropic', 'openai', 'parrot' or 'rules'"):
        make_home(tmp_path, llm={"provider": "budgie"})


def test_only_the_vendors_folder_and_the_table_name_it():
    package = ROOT / "reflection_assets"
    files = [
        path for name in ("config", "llm", "picker", "reflection") for path in (package / name).rglob("*.py")
    ]
    naming = [path for path in files if re.search("(?i)claude|anthropic", path.read_text("utf-8"))]
    assert [path.name for path in naming if path.parent.name != "anthropic"] == ["providers.py"]
