"""Who writes a reflection, and when a part is rewritten. No model is involved."""

import logging
from datetime import UTC, date, datetime
from itertools import product

import pytest

from reflection_assets.domain.clock import day_number
from reflection_assets.errors import InputError
from reflection_assets.home import Scope
from reflection_assets.reflection import parts
from reflection_assets.reflection.model.validation import cites_alpha, count_sentences
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import MARKET_CONTEXTS
from reflection_assets.storage.schemas.reflections import REFLECTIONS
from reflection_assets.storage.tables import bucket_of
from tests.reflection.outcomes import KNOWN_AT, pending, pick, picks, reflections, store, why_due
from tests.support.homes import make_home, table
from tests.support.steps import update_reflections

LOGGED = {"logged_return": 0.05, "logged_alpha": 0.018, "logged_days": 3, "logged_reflection": "As it came."}


def reflect(tmp_path, rows, **settings):
    home = make_home(tmp_path, **settings)
    store(home, rows)
    update_reflections(home)
    return [reflections(home).get(row["decision_id"]) for row in rows]


def test_without_a_key_the_rules_write_and_say_so_once(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    resolved, still_open = reflect(tmp_path, [pick(first_hit="target"), pending("AAPL")])
    assert still_open is None
    assert resolved["text"] == (
        "The Buy call on NVDA was right: the stock returned +2.9% over 5 sessions, an alpha of +1.2% against "
        "SPY. It was made at RSI above 70 in a ranging market, and the price reached the target first. "
        "One win is no evidence that such calls pay."
    )
    assert (resolved["author"], resolved["lesson"], resolved["known_at"]) == ("rules", None, KNOWN_AT)
    assert caplog.text.count("ANTHROPIC_API_KEY is not set") == 1


@pytest.mark.parametrize(
    ("rating", "raw", "alpha", "won", "words"),
    [
        ("Sell", -0.03, -0.02, True, "was right:"),
        ("Sell", 0.03, 0.02, False, "One loss is no evidence"),
        ("Buy", 0.03, -0.02, True, "right on direction, but not against the benchmark"),
        ("Buy", 0.03, -0.02, False, "wrong against the benchmark, though right on direction"),
        ("Underweight", 0.03, -0.02, True, "right against the benchmark, but not on direction"),
        ("Hold", 0.06, 0.05, None, "A Buy would have beaten"),
        ("Hold", 0.0, -0.0001, None, "an alpha of +0.0%"),
        ("REVIEW", 0.06, 0.05, None, "no readable rating"),
    ],
)
def test_rule_verdicts(tmp_path, rating, raw, alpha, won, words):
    [row] = reflect(tmp_path, [pick(rating=rating, raw_return=raw, alpha=alpha, won=won)])
    assert words in row["text"]


def test_every_rule_text_passes_the_checks_that_claude_must_pass(tmp_path):
    names = ("rating", "raw_return", "alpha", "won", "first_hit", "rsi")
    grid = product(
        ["Buy", "Sell", "Hold", "REVIEW"],
        [-0.2, 0.0, 0.0125],
        [-0.0315, 0.00049, 1.5],
        [True, False],
        [None, "stop", "target", "both"],
        [None, 50.0],
    )
    rows = [pick(f"T{n}.L", **dict(zip(names, values, strict=True))) for n, values in enumerate(grid)]
    home = make_home(tmp_path)
    store(home, rows)
    assert update_reflections(home)["rows"] == len(rows)
    for row in reflections(home).values():
        assert count_sentences(row["text"]) == 3 and cites_alpha(row["text"], row["alpha"]), row["text"]


def test_imported_entries_keep_their_text_and_figures_and_are_never_known_early(tmp_path):
    measured, unmeasured, after_close, dated = reflect(
        tmp_path,
        [
            pick("A", **LOGGED),
            pending("B", "2024-03-26", **LOGGED | {"logged_reflection": None}),
            pending("C", "2024-03-26", time=datetime(2024, 3, 26, 21, tzinfo=UTC), **LOGGED),
            pick("D", logged_resolved_on=date(2024, 5, 22), **LOGGED),
        ],
    )
    assert (measured["author"], measured["text"], measured["alpha"]) == ("imported", "As it came.", 0.018)
    assert (measured["known_at"], measured["holding_days"]) == (KNOWN_AT, 3)
    assert (unmeasured["text"], unmeasured["known_at"]) == ("", datetime(2024, 4, 1, 20, tzinfo=UTC))
    assert after_close["known_at"] == datetime(2024, 4, 2, 20, tzinfo=UTC)
    assert dated["known_at"] == datetime(2024, 5, 22, 20, tzinfo=UTC)


def test_rows_of_mixed_authors_keep_the_order_of_the_decisions(tmp_path):
    reflect(tmp_path, [pick(day="2024-05-08"), pick(day="2024-05-09", **LOGGED), pick(day="2024-05-10")])
    assert list(table(tmp_path, "reflections").author) == ["rules", "imported", "rules"]


def test_a_second_run_reads_no_part(tmp_path, monkeypatch):
    home = make_home(tmp_path)
    store(home, picks(6))
    assert update_reflections(home)["written"] == 6
    monkeypatch.setattr(parts, "plan_part", lambda *args: pytest.fail("a fresh part was read"))
    summary = update_reflections(home)
    assert (summary["rows"], summary["written"]) == (6, 0)


def test_tables_out_of_step_give_no_wrong_row(tmp_path):
    home = make_home(tmp_path)
    store(home, [pick(day="2024-05-09"), pick(day="2024-05-10")])
    store(home, [], [MARKET_CONTEXTS])
    newer = [pick(day="2024-05-08"), pick(day="2024-05-09", rating="Sell"), pick(day="2024-05-10")]
    store(home, newer, [DECISION_ENTRIES])
    update_reflections(home)
    assert list(reflections(home)) == ["2024-05-10:NVDA"]


def test_removed_decisions_lose_their_parts(tmp_path):
    home = make_home(tmp_path)
    store(home, picks(6))
    update_reflections(home)
    store(home, [])
    assert update_reflections(home)["rows"] == 0
    assert home.warehouse.table(REFLECTIONS).parts() == []
    assert table(tmp_path, "reflections").empty


def test_a_scope_adds_only_its_own_rows_and_keeps_the_others(tmp_path):
    home = make_home(tmp_path)
    store(home, [pick(day="2024-05-09"), pick(day="2024-05-10"), pick("AAPL")])
    update_reflections(home, scope=Scope(("NVDA",), first_day=day_number(date(2024, 5, 10))))
    assert list(reflections(home)) == ["2024-05-10:NVDA"]
    update_reflections(home, scope=Scope(("AAPL",)))
    assert set(reflections(home)) == {"2024-05-10:NVDA", "2024-05-10:AAPL"}
    assert why_due(home)
    assert update_reflections(home)["rows"] == 3
    assert why_due(home) is None


def test_one_bucket_at_a_time(tmp_path):
    home = make_home(tmp_path)
    store(home, [pick("NVDA"), pick("AAPL")])
    update_reflections(home, bucket=bucket_of("NVDA"), call_model=False)
    assert list(reflections(home)) == ["2024-05-10:NVDA"]


def test_provider_anthropic_needs_a_key_and_writes_no_rules(tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", " ")
    home = make_home(tmp_path, llm={"provider": "anthropic"})
    store(home, [pick()])
    with pytest.raises(InputError, match="ANTHROPIC_API_KEY"):
        update_reflections(home)
    assert reflections(home) == {}
