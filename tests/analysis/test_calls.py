import pytest
from pytest import approx

from reflection_assets.calls.stored import read_calls
from reflection_assets.decisions.step import update_decisions
from reflection_assets.pipeline.runs import run_core
from tests.support.commands import pick, rising_home
from tests.support.homes import write_picks


@pytest.fixture
def home(tmp_path):
    home = rising_home(tmp_path)
    rows = [
        pick(source="Ann", holding_days=10),
        pick(source="Bo"),
        pick(rating="Sell", source="Cy"),
        pick("GONE"),
    ]
    run_core(home, [write_picks(tmp_path / "picks.csv", rows)])
    return home


def by_source(home, *columns):
    return {
        row.pop("source"): tuple(row.values()) for row in read_calls(home, ["source", *columns]).to_pylist()
    }


def test_each_decision_stands_beside_its_result_and_its_reflection(home):
    assert by_source(home, "stated_holding_days", "holding_days", "signed_alpha", "author") == {
        "Ann": (10, 10, approx(0.10), "rules"),
        "Bo": (None, 5, approx(0.05), "rules"),
        "Cy": (None, 5, approx(-0.05), "rules"),
        "": (None, None, None, None),
    }


def test_of_the_same_call_only_the_first_known_counts(home):
    assert by_source(home, "is_first_known") == {"Ann": (False,), "Bo": (True,), "Cy": (True,), "": (False,)}


def test_a_replaced_decision_does_not_inherit_the_result_of_the_old_one(home):
    turned = write_picks(home.root / "turned.csv", [pick(rating="Sell", source="Bo")])
    update_decisions(home, [turned], replace=True)
    assert by_source(home, "won")["Bo"] == (None,)
