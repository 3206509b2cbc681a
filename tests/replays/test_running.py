"""Stopping, going on, paying once, and what a user may get wrong."""

import importlib
import re
import subprocess
import sys

import pytest

from reflection_assets import DecisionLog, InputError, ReflectionError, replay
from reflection_assets.home import Home
from reflection_assets.pipeline.runs import refresh_site, run_core
from tests.replays.pickers import DAYS, market_home, momentum
from tests.support.commands import command
from tests.support.fake_anthropic import message, prompt_of, serving
from tests.support.homes import random_walk, table, tables, write_prices
from tests.support.servers import COMMAND

TWO = ["T0", "T1"]
SPAN = {"tickers": TWO, "start": DAYS[130], "end": DAYS[175], "quiet": True}  # 10 dates
OPTIONS = ["--tickers", "t0, t1", "--start", DAYS[130], "--end", DAYS[175]]
KILLED_ONCE = """
import os, pathlib

def pick(brief):
    asked = pathlib.Path("asked")
    if asked.exists() and len(asked.read_text()) == 15 and not os.path.exists("killed"):
        pathlib.Path("killed").touch()
        os._exit(9)
    with asked.open("a") as file:
        file.write("x")
    return {"rating": "Buy"}
"""
AGENTS = f"""
class Agent:
    def __init__(self, rating, last="9999"):
        self.rating, self.last = rating, last

    def pick(self, brief):
        assert str(brief.date) < self.last
        return {{"rating": self.rating}}

buying, selling, stopping = Agent("Buy").pick, Agent("Sell").pick, Agent("Buy", "{DAYS[155]}").pick
"""
PRICE_FUNCTION = """
import pathlib, pandas as pd

def bars(tickers, start, end):
    folder = pathlib.Path(__file__).with_name("prices")
    frame = pd.concat(pd.read_csv(folder / f"{name}.csv").assign(ticker=name) for name in tickers)
    return frame[frame["Date"] >= str(start)]
"""


@pytest.fixture
def mine(tmp_path, monkeypatch):
    """Writes and loads the module `mine`."""

    def load(source):
        (tmp_path / "mine.py").write_text(source)
        sys.modules.pop("mine", None)
        importlib.invalidate_caches()
        return importlib.import_module("mine")

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield load
    sys.modules.pop("mine", None)


@pytest.fixture
def home(tmp_path):
    return market_home(tmp_path, 2, TWO)


def test_it_changes_no_decision_or_lesson_and_shows_on_the_site(home):
    DecisionLog(home).store_decision("T0", DAYS[100], "Rating: Sell")
    run_core(home)
    before = tables(home.root), home.log_path.read_bytes()
    result = replay(momentum, home, **SPAN)
    assert (tables(home.root, *before[0]), home.log_path.read_bytes()) == before
    assert table(home.root, "replays").finding.tolist() == [result.finding]
    assert "may remember this period" in result.finding
    assert 'id="replays"' in (home.root / "logs/site/index.html").read_text()


def test_a_site_as_of_an_earlier_day_leaves_it_out(home):
    replay(momentum, home, **SPAN)
    for day, is_shown in ((DAYS[180], False), (DAYS[181], True)):
        refresh_site(Home.open(home.root, as_of=day))
        assert ('id="replays"' in (home.root / "logs/site/index.html").read_text()) == is_shown


def test_a_picker_that_raises_is_named_and_goes_on_where_it_stopped(home):
    asked = []

    def picker(brief):
        asked.append((brief.date, brief.ticker))
        return {"rating": "Buy"} if len(asked) != 14 else {}["price"]

    where = rf"T1 on {DAYS[145]}: it raised KeyError: 'price' \(test_running.py, line \d+\)"
    with pytest.raises(ReflectionError, match=where):
        replay(picker, home, **SPAN)
    assert replay(picker, home, **SPAN).calls_with == 20
    assert len(asked) == 41


def test_a_killed_replay_asks_nothing_twice_and_an_edited_picker_is_asked_anew(home):
    def run(*more):
        words = [*COMMAND, "replay", "--picker", "mine:pick", *map(str, OPTIONS), "--name", "mine", *more]
        return subprocess.run(words, cwd=home.root, capture_output=True, text=True)

    (home.root / "mine.py").write_text(KILLED_ONCE)
    assert run().returncode == 9
    second = run()
    assert "asked 25 times" in second.stderr
    assert "Using 15 saved answers" in second.stderr
    assert f"Replayed 10 of 10 dates, through {DAYS[175]}" in second.stderr
    assert run().stdout == second.stdout
    assert len((home.root / "asked").read_text()) == 40
    (home.root / "mine.py").write_text(KILLED_ONCE.replace("Buy", "Underweight"))
    assert run().stdout != second.stdout
    assert len(table(home.root, "replays")) == 2


def test_two_closures_never_share_answers_but_a_name_keeps_them(home):
    def always(rating):
        return lambda brief: {"rating": rating}

    buying, selling = (replay(always(rating), home, **SPAN) for rating in ("Buy", "Sell"))
    assert buying.score_with == -selling.score_with != 0
    for rating, fresh, expected in (("Buy", False, buying), ("Sell", False, buying), ("Sell", True, selling)):
        assert (
            replay(always(rating), home, name="mine", fresh=fresh, **SPAN).score_with == expected.score_with
        )


def test_two_objects_of_one_class_are_told_apart_or_warned_of(home, mine, caplog):
    def run(name, expect=0):
        return command(home.root, "replay", "--picker", f"mine:{name}", *OPTIONS, "--json", expect=expect)

    module = mine(AGENTS)
    run("stopping", expect=1)
    assert run("selling").json["score_with"] == -run("buying").json["score_with"] != 0
    with pytest.raises(ReflectionError):
        replay(module.stopping, home, **SPAN)
    replay(module.selling, home, **SPAN)
    assert "20 saved answers of a stopped replay, whose picker or settings may have differed" in caplog.text


def test_saved_answers_are_those_of_the_code_that_ran(home, mine):
    source = 'SIDE = "Buy"\ndef pick(brief):\n    return {"rating": SIDE}\n'
    module = mine(source)
    bought = replay(module.pick, home, **SPAN).score_with
    module.SIDE = "Sell"
    assert replay(module.pick, home, **SPAN).score_with == -bought
    module.SIDE = "Buy"
    (home.root / "mine.py").write_text(edited := source.replace("SIDE}", '"Sell"}'))
    assert replay(module.pick, home, **SPAN).score_with == bought  # not loaded again yet
    assert replay(mine(edited).pick, home, **SPAN).score_with == -bought
    stated = command(home.root, "replay", "--picker", "mine:pick", *OPTIONS, "--dry-run").out
    assert "asked 40 times" in stated


def test_a_dict_that_the_picker_reads_may_change_between_replays(home, mine):
    module = mine('RULES = {"side": "Buy"}\ndef pick(brief):\n    return {"rating": RULES["side"]}\n')
    bought = replay(module.pick, home, **SPAN)
    module.RULES["side"] = "Sell"
    sold = replay(module.pick, home, **SPAN)
    assert sold.score_with == -bought.score_with != 0 and not sold.is_blend


def test_a_blend_of_two_pickers_is_marked_for_good(home, mine):
    source = 'def pick(brief):\n    assert brief.date.isoformat() < "{}"\n    return {{"rating": "{}"}}\n'
    with pytest.raises(ReflectionError):
        replay(mine(source.format(DAYS[155], "Buy")).pick, home, name="mine", **SPAN)
    mended = mine(source.format("9999", "Sell")).pick
    for _ in range(2):
        assert "This may be a blend" in replay(mended, home, name="mine", **SPAN).finding
    assert table(home.root, "replays").is_blend.tolist() == [True]
    assert "may be a blend" in (home.root / "logs/site/index.html").read_text()
    assert not replay(mended, home, name="mine", fresh=True, **SPAN).is_blend


def test_two_pickers_are_set_against_each_other_and_both_remember(home, mine):
    module = mine(
        'seen = set()\ndef new(brief):\n    return old(brief) and "Rating: Buy"\n'
        'def old(brief):\n    seen.add((brief.arm, bool(brief.past_context)))\n    return "Rating: Sell"\n'
    )
    result = command(
        home.root, "replay", "--picker", "mine:new", "--against", "mine:old", *OPTIONS, "--json"
    ).json
    assert (result["picker"], result["against"], result["changed"]) == ("mine:new", "mine:old", 20)
    assert result["difference"] == pytest.approx(2 * replay(module.new, home, **SPAN).score_with)
    assert {("memory", True), ("against", True)} <= module.seen
    assert "against mine:old" in (home.root / "logs/site/index.html").read_text()


def test_each_ticker_is_asked_about_on_its_own_sessions(home):
    write_prices(home.root, "BTC-USD", random_walk(1, 900), DAYS[0])
    asked = []
    span = {"tickers": ["BTC-USD", "T0"], "start": "2023-01-13", "end": "2023-01-17", "every": 1}
    replay(lambda brief: asked.append((brief.ticker, brief.date.day)), home, **span, quiet=True)
    assert sorted({day for ticker, day in asked if ticker == "T0"}) == [13, 17]
    assert ("BTC-USD", 14) in asked


def test_a_delisted_stock_among_the_homes_own_is_left_out(home):
    for ticker in ("T0", "GONE"):
        DecisionLog(home).store_decision(ticker, DAYS[100], "Rating: Sell")
    run_core(home)
    result = replay(momentum, home, **SPAN | {"tickers": None})
    assert (result.opportunities, result.unmeasured) == (10, 10)


def test_a_price_function_is_asked_for_two_years_before_the_first_date(home, mine):
    mine(PRICE_FUNCTION)
    lengths = []
    fed = Home.open(home.root, prices="python:mine:bars")
    replay(
        lambda brief: lengths.append(len(brief.prices)), fed, **SPAN | {"start": DAYS[700], "end": DAYS[705]}
    )
    assert min(lengths) > 500


def test_a_model_that_never_finishes_is_named_once(home, monkeypatch, caplog):
    with serving(monkeypatch) as claude:
        claude.respond = lambda body: message(body, stop_reason="max_tokens")
        assert replay(None, home, **SPAN | {"end": DAYS[135]}).unreadable == 8
    assert caplog.text.count("gave no whole answer (max_tokens)") == 1


def test_an_answer_without_a_rating_scores_zero_and_is_counted(home):
    result = replay(
        lambda brief: "Rating: Buy" if brief.ticker == "T0" else {"rating": "banana"}, home, **SPAN
    )
    assert (result.calls_with, result.unreadable) == (10, 20)
    assert "20 answers had no rating" in result.finding


@pytest.mark.parametrize(
    ("answer", "changed", "cause"),
    [
        (7, {}, "it answered 7, and must give None or a dict"),
        ({"ratng": "Buy"}, {}, "dict of rating, text"),
        ({"rating": "Buy", "fields": 3}, {}, "fields must be a dict"),
        (None, {"every": 0}, "1 or more"),
        (None, {"tickers": []}, "needs tickers"),
        (None, {"tickers": ["NOPE"]}, "no prices for NOPE"),
        (None, {"start": DAYS[200]}, "no session from"),
        (None, {"start": "2010-01-04", "end": "2010-02-01"}, "No opportunity can be measured"),
        (None, {"tickers": [f"X{number}" for number in range(5001)]}, "more than 50,000"),
        (None, {"prompt": "new.md"}, "not both"),
    ],
)
def test_a_mistake_is_named(home, answer, changed, cause):
    with pytest.raises(ReflectionError, match=cause):
        replay(lambda brief: answer, home, **SPAN | changed)


@pytest.mark.parametrize(
    ("named", "cause"),
    [("pick", "module:function"), ("nowhere:pick", "not installed"), ("json:pick", "no attribute")],
)
def test_a_picker_that_cannot_be_loaded_is_named(home, named, cause):
    assert cause in command(home.root, "replay", "--picker", named, *OPTIONS, expect=2).err


def test_the_reference_picker_states_its_cost_first_and_keeps_to_the_budget(tmp_path, monkeypatch):
    home = market_home(tmp_path, 2, TWO, llm={"daily_budget_usd": 0.02})
    with pytest.raises(InputError, match="Picks need Claude"):
        replay(None, home, **SPAN)
    with serving(monkeypatch) as claude:
        stated = command(tmp_path, "replay", *OPTIONS, "--dry-run").out
        assert re.search(r"up to 40 calls to claude-haiku-4-5, for about \$0\.\d\d", stated)
        assert claude.requests == []
        assert "Today's budget" in command(tmp_path, "replay", *OPTIONS, expect=1).err
        market_home(tmp_path, 2, TWO)
        assert command(tmp_path, "replay", *OPTIONS, "--json").json["calls_with"] == 20
    # On the first two dates nothing has closed, so both arms send one prompt.
    assert len(claude.prompts) == len(set(claude.prompts)) == 36
    assert sum("Past analyses of" in prompt for prompt in claude.prompts) == 16


def test_a_prompt_is_compared_with_the_current_one(home, monkeypatch):
    (home.root / "new.md").write_text("Short {{ ticker }} on {{ date }}. {{ past_context }}")
    with serving(monkeypatch) as claude:
        claude.respond = lambda body: "Rating: Sell" if prompt_of(body).startswith("Short") else None
        result = command(home.root, "replay", "--prompt", "new.md", *OPTIONS, "--json").json
        (home.root / "new.md").write_text("{{ tickr }}")
        assert "new.md, line 1" in command(home.root, "replay", "--prompt", "new.md", *OPTIONS, expect=2).err
    assert (result["prompt"], result["changed"], result["score_with"]) == (
        "new.md",
        20,
        -result["score_without"],
    )
    assert len(claude.requests) == 40


def test_the_function_is_loaded_without_dagster():
    code = "import sys; from reflection_assets import replay; assert 'dagster' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
