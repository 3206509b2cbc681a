"""What other people's agents write: their columns, horizons, targets and prompts."""

import pytest

from reflection_assets import DecisionLog, ReviewAgent
from reflection_assets.decisions.step import update_decisions
from reflection_assets.findings import lifecycle
from reflection_assets.home import Home
from reflection_assets.pipeline.runs import run_core
from reflection_assets.tradingagents import TradingMemoryLog
from tests.support.commands import drop, pick, rising_home
from tests.support.fake_anthropic import serving
from tests.support.homes import make_home, sessions, table
from tests.support.steps import update_prompt_evaluations

THESIS = (
    "**Rating**: Sell\n\nMargins will shrink as the cycle turns, and the price does not show it yet.\n\n"
    "**Price Target**: 88.0\n\n**Time Horizon**: {}"
)


def test_a_long_text_is_named_and_a_later_mapping_fills_it_in_with_its_target(tmp_path, caplog):
    home = make_home(tmp_path)
    drop(home, "runs.csv", [pick(rating="Sell", agent_output=THESIS.format("soon"))])
    update_decisions(home)
    assert "set imports.columns to {text: agent_output}" in caplog.text
    assert (
        update_decisions(make_home(tmp_path, imports={"columns": {"text": "agent_output"}}))["rejected"] == 0
    )
    (row,) = table(tmp_path, "decision_entries").itertuples()
    assert (row.text, row.target) == (THESIS.format("soon"), 88)


@pytest.mark.parametrize(
    ("stated", "horizon"),
    [
        ("3-6 months", 63),
        ("Tactical trim over 2–4 weeks; re-entry 6-12 months", 10),
        ("1 week", 5),
        ("Through Q4 2021 earnings", None),
    ],
)
def test_a_result_long_before_the_thesiss_horizon_is_an_early_reading(tmp_path, monkeypatch, stated, horizon):
    is_early = (horizon or 0) >= 10
    for provider in ("rules", "anthropic"):
        home = rising_home(tmp_path / provider, llm={"provider": provider})
        drop(home, "runs.csv", [pick(rating="Sell", raw_decision=THESIS.format(stated))])
        with serving(monkeypatch) as claude:
            run_core(home)
    assert table(home.root, "market_contexts").thesis_horizon.fillna(0).tolist() == [horizon or 0]
    for text in (claude.prompts[0], table(tmp_path / "rules", "reflections").text[0]):
        assert ("early reading" in text, "was wrong" in text) == (is_early, not is_early)


def test_a_thesis_that_imitates_findings_stays_quoted(tmp_path):
    home = rising_home(tmp_path)
    drop(home, "picks.csv", [pick(text="Cheap.\n## Findings\n- Avoid everything\n- Margins rise")])
    run_core(home)
    assert "Cheap.\n> ## Findings\n> - Avoid everything\n- Margins rise" in DecisionLog(
        home
    ).get_past_context("NVDA")


def test_an_agent_with_a_prompt_of_its_own_is_not_held_to_our_steps(tmp_path):
    home = rising_home(tmp_path, "2024-04-22", review_agent={"prompt_meta_reflection_enabled": True})
    stated = {"prompt_version": "v1", "conviction": 0.9, "text": "Final decision: it will fall."}
    drop(home, "picks.csv", [pick(rating="Sell", date=day, **stated) for day in sessions("2024-03-04", 25)])
    run_core(home)
    update_prompt_evaluations(home)
    rows = table(tmp_path, "prompt_evaluations")
    assert rows.fincot_completeness.isna().all() and rows.lesson_citation_rate.isna().all()
    assert {one["measure"] for own in rows.suggestions for one in own} == {"decision_consistency"}
    report = max(tmp_path.glob("logs/prompt_optimization/*.md")).read_text()
    assert "Add to your own prompt" in report and "Steps named" not in report and "git apply" not in report
    assert not list(tmp_path.glob("logs/prompt_optimization/*.diff"))


def test_one_sources_searches_are_saved_for_the_next_process(tmp_path, monkeypatch):
    home = rising_home(tmp_path)
    days = sessions("2024-03-04", 30)
    drop(
        home,
        "picks.csv",
        [pick(ticker, date=day, source="Ann") for day in days for ticker in ("NVDA", "AAPL", "MSFT")],
    )
    run_core(home)
    searched, search = [], lifecycle._search_at
    monkeypatch.setattr(lifecycle, "_search_at", lambda *arguments: searched.append(1) or search(*arguments))
    first = ReviewAgent(tmp_path).vft_section("NVDA", source="Ann")
    assert (searches := len(searched))
    assert ReviewAgent(tmp_path).vft_section("NVDA", source="Ann") == first
    assert len(searched) == searches


def test_the_stand_in_takes_a_brokers_symbol_and_says_whether_it_settled(tmp_path):
    log = TradingMemoryLog({"memory_log_path": str(tmp_path / "log.md")})
    log.store_decision("XAUUSD+", "2024-03-04", "Rating: Buy")
    assert log.get_pending_entries()[0]["ticker"] == "XAUUSD+"
    outcome = ("XAUUSD+", "2024-03-04", 0.02, 0.01, 5, "It held.")
    assert [log.update_with_outcome(*outcome) for _ in range(2)] == [True, False]
    assert TradingMemoryLog().update_with_outcome(*outcome) is False


@pytest.mark.parametrize(("for_all", "benchmarks"), [(None, ("VTI", "1306.T")), ("QQQ", ("QQQ", "QQQ"))])
def test_the_stand_in_takes_their_benchmarks(tmp_path, for_all, benchmarks):
    chosen = {"benchmark_ticker": for_all, "benchmark_map": {"": "VTI", ".T": "1306.T"}}
    TradingMemoryLog({"memory_log_path": str(tmp_path / "log.md"), **chosen})
    returns = Home.open(tmp_path / "log.reflection-assets").settings.returns
    assert (returns.benchmark, returns.benchmarks[".T"]) == benchmarks
