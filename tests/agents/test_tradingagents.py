"""The stand-in, used as TradingAgents uses its memory log."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from reflection_assets import InputError
from reflection_assets.home import Home
from reflection_assets.pipeline.runs import run_core
from reflection_assets.tradingagents import TradingMemoryLog
from tests.replays.pickers import DAYS, TICKERS, alphas_ahead, market_home
from tests.support.commands import rising_home
from tests.support.homes import table

BUY = "Rating: Buy\nDemand is strong."


def log_in(folder, **more):
    return TradingMemoryLog({"memory_log_path": str(folder / "memory.md"), "llm_provider": "openai", **more})


def settled(log, day, ticker="NVDA", **more):
    log.store_decision(ticker, day, BUY)
    log.update_with_outcome(ticker, day, 0.031, -0.004, 5, f"Of {day}.", **more)


def test_an_entry_goes_from_pending_to_settled_under_its_own_spelling(tmp_path):
    log = log_in(tmp_path)
    log.store_decision("BRK.B", "2024-03-04", "Trim it.", rating="Underweight")
    assert [(entry["ticker"], entry["raw"]) for entry in log.get_pending_entries()] == [("BRK.B", None)]
    log.update_with_outcome(
        "BRK.B", "2024-03-04", 0.031, -0.004, 5, "It lagged.", resolution_date="2024-03-11"
    )
    log.store_decision("BRK.B", "2024-03-04", "Trim it.", rating="Underweight")
    told = {
        "raw": "+3.1%",
        "alpha": "-0.4%",
        "holding": "5d",
        "resolved": "2024-03-11",
        "reflection": "It lagged.",
    }
    made = {"date": "2024-03-04", "ticker": "BRK.B", "rating": "Underweight", "decision": "Trim it."}
    assert log.load_entries() == [made | told | {"pending": False}]
    assert "It lagged." in log.get_past_context("BRK.B")


@pytest.mark.parametrize(("resolved", "known_from"), [("2024-03-13", 13), (None, 11)])
def test_a_date_knows_the_outcomes_up_to_its_own_close(tmp_path, resolved, known_from):
    settled(log := log_in(tmp_path), "2024-03-04", resolution_date=resolved)
    for ticker in ("NVDA", "AAPL"):
        assert log.get_past_context(ticker, as_of=f"2024-03-{known_from - 1}") == ""
        assert "Of 2024-03-04." in log.get_past_context(ticker, as_of=f"2024-03-{known_from}")


def test_without_a_path_it_does_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settled(log := TradingMemoryLog({}), "2024-03-04")
    with log.settling() as is_held:
        assert (is_held, log.load_entries(), log.get_past_context("NVDA")) == (True, [], "")
    assert list(tmp_path.iterdir()) == []


def test_one_pass_settles_at_a_time_and_parallel_writers_lose_nothing(tmp_path):
    with log_in(tmp_path).settling() as first, log_in(tmp_path).settling(wait=False) as second:
        assert (first, second) == (True, False)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda day: settled(log_in(tmp_path), day), DAYS[:20]))
    assert [entry["pending"] for entry in log_in(tmp_path).load_entries()] == [False] * 20


def test_rotation_loses_no_entry(tmp_path):
    log = log_in(tmp_path, memory_log_max_entries=2)
    for day in DAYS[:4]:
        settled(log, day)
    assert len(log.load_entries()) == 2
    kept = table(tmp_path / "memory.reflection-assets", "decision_entries")
    assert kept.logged_reflection.tolist() == [f"Of {day}." for day in DAYS[:4]]


@pytest.mark.parametrize("bad", [float("nan"), None, "n/a"])
def test_a_return_that_is_no_number_leaves_only_its_own_entry_pending(tmp_path, bad):
    log = log_in(tmp_path)
    updates = []
    for day, raw_return in zip(DAYS, (0.1, bad, 0.2), strict=False):
        log.store_decision("NVDA", day, BUY)
        outcome = {
            "raw_return": raw_return,
            "alpha_return": 0.0,
            "holding_days": 5,
            "reflection": "Paid for.",
        }
        updates.append({"ticker": "NVDA", "trade_date": day, **outcome})
    with pytest.raises(InputError, match=f"{DAYS[1]} stays pending"):
        log.batch_update_with_outcomes(updates)
    assert [entry["date"] for entry in log.get_pending_entries()] == [str(DAYS[1])]


@pytest.mark.parametrize("settings", [{}, {"decision_log": {"path": "own/memory.md"}}])
def test_a_typo_in_the_logs_own_home_is_named_and_another_programs_config_is_not(tmp_path, settings):
    home = rising_home(tmp_path, **settings)
    with (tmp_path / "config.yaml").open("a") as config:
        config.write("retruns: {}\n")
    with pytest.raises(InputError, match="retruns"):
        TradingMemoryLog({"memory_log_path": home.log_path})
    assert TradingMemoryLog({"memory_log_path": tmp_path / "other.md"}).load_entries() == []


def test_a_reflection_that_was_paid_for_wins_over_ours_in_a_shared_home(tmp_path):
    home = rising_home(tmp_path)
    (log := TradingMemoryLog({"memory_log_path": home.log_path})).store_decision("NVDA", "2024-03-04", BUY)
    run_core(home)
    log.update_with_outcome("NVDA", "2024-03-04", 0.1, 0.05, 5, "Their words.")
    run_core(home)
    assert table(tmp_path, "reflections").text.tolist() == ["Their words."]


@pytest.mark.slow
def test_the_context_gains_the_findings_and_a_price_outage_only_warns(tmp_path, caplog):
    market_home(tmp_path / "market", 5)
    alphas = alphas_ahead(tmp_path / "market/prices", TICKERS)
    log_in(tmp_path)
    config = tmp_path / "memory.reflection-assets/config.yaml"
    config.write_text(config.read_text().replace("yahoo", "../prices"))
    log = log_in(tmp_path)
    updates = []
    for number, (day, ticker) in enumerate(
        (day, ticker) for day in DAYS[130:330:5] for ticker in TICKERS[:7]
    ):
        alpha = alphas.at[str(day), ticker]
        is_hyped = number % 10 < (1 if alpha > 0 else 6)
        log.store_decision(ticker, day, f"Rating: Buy\n{'Pure hype.' if is_hyped else 'Sound value.'}")
        outcome = {"raw_return": alpha, "alpha_return": alpha, "holding_days": 5, "reflection": "Noted."}
        updates += [{"ticker": ticker, "trade_date": str(day), **outcome}] if day < DAYS[325] else []
    log.batch_update_with_outcomes(updates)
    assert "Findings" not in log.get_past_context("T0")
    assert "The findings stay as they were" in caplog.text
    shutil.move(tmp_path / "market/prices", tmp_path)
    log = log_in(tmp_path)
    assert (
        'hype". The 89 such calls trailed'
        in log.get_past_context("T0").partition("Findings on your past calls")[2]
    )
    assert "Findings" not in log.get_past_context("T0", as_of=DAYS[150])
    assert len(log.get_pending_entries()) == 7  # TradingAgents settles them itself
    assert Home.open(config.parent).settings.llm.provider == "rules"
