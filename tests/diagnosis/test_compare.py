import numpy as np
import pytest
from pytest import approx

from reflection_assets import InputError, ReviewAgent
from reflection_assets.pipeline.runs import run_steps
from reflection_assets.pipeline.steps import DECISIONS
from tests.diagnosis.traders import measured
from tests.support.commands import command
from tests.support.homes import make_home, table, write_picks

SIDES = {"Buy": 1, "Hold": 0, "Sell": -1}


@pytest.fixture(scope="module")
def prompts(bars, prices, tmp_path_factory):
    """`seer` is right four times in five. `coin` and `dice` guess, and `dice` misses the first days."""
    rng = np.random.default_rng(0)
    rows, alphas = [], {}
    for day in range(0, 600, 3):
        stock, spy = (
            bars[ticker][day + 5]["close"] / bars[ticker][day]["close"] for ticker in ("T0000", "SPY")
        )
        made = {"date": bars["SPY"][day]["date"], "ticker": "T0000"}
        alphas[made["date"]] = stock - spy
        seen = "Buy" if (stock > spy) == (rng.random() < 0.8) else "Sell"
        ratings = {"seer": seen, "coin": rng.choice(list(SIDES))} | (
            {"dice": rng.choice(list(SIDES))} if day >= 30 else {}
        )
        rows += [made | {"prompt_version": name, "rating": rating} for name, rating in ratings.items()]
    return measured(tmp_path_factory.mktemp("prompts"), prices, rows), rows, alphas


def test_only_the_opportunities_that_both_answered_count(prompts):
    home, rows, alphas = prompts
    found = command(home.root, "compare", "coin", "DICE", "--json").json
    shared = {row["date"] for row in rows if row["prompt_version"] == "dice"}
    coin, dice = (
        np.mean(
            [
                SIDES[row["rating"]] * alphas[row["date"]]
                for row in rows
                if row["prompt_version"] == name and row["date"] in shared
            ]
        )
        for name in ("coin", "dice")
    )
    assert (found["calls"], found["by"], found["verdict"]) == (190, "prompt_version", "no evidence")
    assert (found["difference"], found["always_buy"]) == approx(
        (coin - dice, np.mean([alphas[day] for day in shared]))
    )
    assert found["low"] < found["difference"] < found["high"]
    assert found["calls_needed"] > 190


def test_a_better_prompt_is_named_either_way_round(prompts):
    agent = ReviewAgent(prompts[0])
    better, worse = agent.compare("seer", "coin"), agent.compare("coin", "seer")
    assert (better.verdict, worse.verdict, better.calls_needed) == ("helps", "hurts", None)
    assert better.text.startswith("seer did better than coin")
    assert worse.text.startswith("seer did better than coin")
    assert agent.compare("seer", "coin", as_of=prompts[1][20]["date"]).verdict == "no evidence"


@pytest.mark.parametrize(
    ("names", "by", "cause"),
    [
        (("seer", "sear"), None, "has coin, dice, seer"),
        (("seer", "Seer"), None, "two that differ"),
        (("a", "b"), "mood", "Compare by"),
    ],
)
def test_a_name_without_calls_is_refused(prompts, names, by, cause):
    with pytest.raises(InputError, match=cause):
        ReviewAgent(prompts[0]).compare(*names, by=by)


def imported(home, name, *versions, **more):
    rows = [
        {"date": "2024-03-04", "ticker": "AAA", "rating": "Buy", "prompt_version": one, **more}
        for one in versions
    ]
    run_steps(home, [DECISIONS], files=[write_picks(home.root / name, rows)])
    stored = table(home.root, "decision_entries")
    return dict(zip(stored.decision_id, stored.prompt_version, strict=True))


def test_each_version_of_a_prompt_is_a_pick_of_its_own_in_any_order(tmp_path):
    home = make_home(tmp_path)
    assert imported(home, "a.csv", "v1") == {"2024-03-04:AAA": "v1"}
    both = {"2024-03-04:AAA": "v1", "2024-03-04:AAA#prompt=v2": "v2"}
    assert imported(home, "b.csv", "v2") == both
    assert imported(home, "a.csv", "v2", "v1") == both
    assert not len(table(home.root, "rejected_rows"))


def test_a_file_may_gain_the_column_or_be_overwritten_by_the_next_version(tmp_path):
    home = make_home(tmp_path)
    imported(home, "a.csv", None)
    assert len(imported(home, "a.csv", "v1")) == 1
    assert len(imported(home, "b.csv", "v2")) == 2
    other = make_home(tmp_path / "other")
    imported(other, "a.csv", "v1")
    assert sorted(imported(other, "a.csv", "v2").values()) == ["v1", "v2"]


def test_an_unreadable_rating_is_mended_only_by_its_own_version(tmp_path):
    home = make_home(tmp_path)
    imported(home, "a.csv", "v1", "v2", rating="Mabye")
    imported(home, "a.csv", "v2")
    assert table(tmp_path, "decision_entries").rating.tolist() == ["REVIEW", "Buy"]


def test_a_thesis_that_an_earlier_import_missed_is_filled_in(tmp_path):
    home = make_home(tmp_path)
    imported(home, "a.csv", "v1", why="Cheap.")
    imported(make_home(tmp_path, imports={"columns": {"thesis": "why"}}), "a.csv", "v1", why="Cheap.")
    assert table(tmp_path, "decision_entries").text.tolist() == ["Cheap."]
    assert not len(table(tmp_path, "rejected_rows"))


def test_the_three_real_prompts_are_judged(tmp_path, real_data):
    imports = {
        "columns": {"rating": "predicted_direction", "prompt_version": "variant"},
        "ratings": {0: "Sell", 1: "Buy"},
    }
    home = make_home(
        tmp_path,
        prices={"source": str(real_data / "prices/us")},
        imports=imports,
        returns={"holding_days": 1},
    )
    command(tmp_path, "run", real_data / "picks/aapl_llm_three_prompts.csv")
    assert len(table(tmp_path, "decision_entries")) == 564
    results = [ReviewAgent(home).compare(a, b) for a, b in (("L1", "L2"), ("L1", "L3"), ("L2", "L3"))]
    assert {(one.calls, one.verdict) for one in results} == {(107, "no evidence")}
