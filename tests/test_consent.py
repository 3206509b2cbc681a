"""With a key in the environment, nothing is sent until the home names a provider."""

import pytest
import yaml

from reflection_assets import DecisionLog, InputError, ReviewAgent, replay
from reflection_assets.home import Home
from reflection_assets.pipeline.runs import run_core
from reflection_assets.reflection.step import reflections_due
from tests.support.commands import command, pick
from tests.support.fake_anthropic import serving
from tests.support.homes import EVERY_SWITCH, ROOT, random_walk, table, write_picks, write_prices
from tests.support.steps import stale_weeks, update_weekly_reports

NOTICE = "ANTHROPIC_API_KEY is set, but no model is asked. `init --llm anthropic` turns one on."
SHIPPED = (ROOT / "config.yaml").read_text("utf-8")


@pytest.fixture
def claude(monkeypatch):
    with serving(monkeypatch) as fake:
        yield fake


@pytest.fixture
def root(tmp_path):
    """A folder with prices and a private journal, and no settings yet."""
    for seed, ticker in enumerate(["NVDA", "SPY"]):
        write_prices(tmp_path, ticker, random_walk(seed, 320), "2023-01-03")
    write_picks(tmp_path / "journal.csv", [pick(text="A private note.")])
    return tmp_path


def settle(root, **settings):
    settings |= {"as_of": "2024-03-19", "prices": {"source": "prices"}, "review_agent": EVERY_SWITCH}
    (root / "config.yaml").write_text(yaml.safe_dump(settings))
    return Home.open(root)


def run(root, *words, **options):
    where = ("--prices", root / "prices", "--as-of", "2024-03-19")
    return command(root, "run", root / "journal.csv", *where, *words, **options)


def authors(root):
    return table(root, "reflections").author.tolist()


@pytest.mark.slow
@pytest.mark.parametrize("is_initialised", [False, True], ids=["no config.yaml", "the shipped one"])
def test_a_run_in_a_new_home_sends_nothing_and_says_so_once(root, claude, is_initialised):
    if is_initialised:
        command(root, "init")
    for done in (run(root, "--dry-run"), run(root)):
        assert " ".join(done.err.split()).count(NOTICE) == 1
    assert "llm.provider is rules" in run(root, "--upgrade", expect=2).err
    assert (claude.requests, claude.batches, authors(root)) == ([], [], ["rules"])


def test_no_step_and_no_method_sends_anything(root, claude):
    home = settle(root, llm={"batch_threshold": 1})
    run_core(home, [root / "journal.csv"])
    assert update_weekly_reports(home, stale_weeks(home))["written"] == 2
    log = DecisionLog(root)
    for day in ("2024-03-05", "2024-03-06"):
        log.store_decision("NVDA", day, "Rating: Buy\n\nAnother private note.")
    ReviewAgent(root).record_close("NVDA", "2024-03-05", "2024-03-07", 100, 104)
    log.resolve("NVDA")
    with pytest.raises(InputError, match=r"provider is rules\. Set it to anthropic or openai"):
        replay(None, root, tickers=["NVDA"], start="2024-03-04", quiet=True)
    assert (claude.requests, claude.batches, authors(root)) == ([], [], ["rules"] * 3)
    assert list(reflections_due(home)) == []


def test_without_a_key_there_is_no_notice(root, caplog):
    caplog.set_level("INFO")
    run_core(settle(root), [root / "journal.csv"])
    assert "by rule: llm.provider is rules" in caplog.text
    assert "no model is asked" not in caplog.text


def test_picks_may_use_the_key_for_the_pick_alone(root, claude):
    settle(root)
    command(root, "add", "NVDA", "Buy", "It is due.", "--date", "2024-03-04")
    assert "Buy" in command(root, "picks", "NVDA").out
    assert (len(claude.requests), authors(root)) == (1, ["rules"])


def test_picks_never_take_what_is_meant_for_a_server_in_the_house_elsewhere(root, claude):
    settle(root, llm={"base_url": "http://localhost:11434/v1"})
    assert "llm.provider is rules" in command(root, "picks", "NVDA", expect=2).err
    assert claude.requests == []


@pytest.mark.parametrize("is_initialised", [False, True], ids=["a new home", "one that exists"])
def test_init_opts_in_and_changes_nothing_else(root, claude, caplog, is_initialised):
    caplog.set_level("INFO")
    if is_initialised:
        command(root, "init")
    assert "up to $5 a day" in " ".join(command(root, "init", "--llm", "anthropic").out.split())
    opted_in = SHIPPED.replace("provider: rules    ", "provider: anthropic")
    assert (root / "config.yaml").read_text("utf-8") == opted_in
    run_core(Home.open(root, prices="prices"), [root / "journal.csv"])
    assert "A private note." in claude.prompts[0]
    assert authors(root) == ["claude-haiku-4-5"]
    assert "no model is asked" not in caplog.text


def test_init_says_what_openai_still_needs(tmp_path, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    said = command(tmp_path, "init", "--llm", "OpenAI").out
    assert Home.open(tmp_path).settings.llm.provider == "openai"
    assert "Set OPENAI_API_KEY" in said and "Set llm.model" in said


@pytest.mark.parametrize(
    ("config", "provider", "cause"),
    [
        ("timezone: UTC\n", "anthropic", "no `provider:` line"),
        ("llm:\n  provider: openai\n  base_url: http://localhost:1/v1\n", "anthropic", "would not use it"),
        (SHIPPED, "claude", "takes anthropic or openai"),
    ],
    ids=["no line", "another's address", "no provider"],
)
def test_init_leaves_settings_that_it_cannot_change_as_they_are(tmp_path, config, provider, cause):
    (tmp_path / "config.yaml").write_text(config, "utf-8")
    assert cause in " ".join(command(tmp_path, "init", "--llm", provider, expect=2).err.split())
    assert (tmp_path / "config.yaml").read_text("utf-8") == config
