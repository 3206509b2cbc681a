"""Advice follows the money, and not the win rate."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pytest import approx

from reflection_assets import ReviewAgent
from reflection_assets.calls.features import AT_LEAST, AT_MOST, Origin, feature_named
from reflection_assets.findings.history import FindingHistory
from reflection_assets.home import Home
from reflection_assets.pipeline.runs import run_core
from tests.findings import traders
from tests.findings.journals import check, learned, stated
from tests.findings.test_search import conditions, set_aside, standing
from tests.support.commands import command
from tests.support.fake_anthropic import serving
from tests.support.homes import assert_same_tables, make_home, table, write_picks

FADE = {("setup", "=", "fade")}


def closed_trades(root):
    entries = table(root, "decision_entries")[["decision_id", "extra"]]
    return table(root, "realized_returns").query("status == 'resolved'").merge(entries)


@pytest.fixture(scope="module")
def setups(tmp_path_factory, prices):
    home = learned(tmp_path_factory.mktemp("setups"), prices, traders.breakouts_and_fades(1))
    return home, command(home.root, "run").out


def test_a_setup_that_wins_often_and_loses_is_avoided_and_its_opposite_favoured(setups):
    home, _ = setups
    agent = ReviewAgent(home)
    fade, breakout = (agent.check("Z1", "Buy", fields={"setup": one}) for one in ("fade", "breakout"))
    trades = closed_trades(home.root)
    is_fade = trades.extra.str.contains("fade")
    returns = trades.raw_return * np.where(trades.rating == "Buy", 1, -1)
    (finding,) = fade.findings

    assert (fade.verdict, breakout.verdict) == ("avoid", "favour")
    assert f"The {is_fade.sum()} such trades lost {-trades.pnl[is_fade].sum():,.0f} USD" in fade.text
    assert f"They win often ({trades.won[is_fade].mean():.0%}), but each loss wipes out" in fade.text
    assert "They seldom win" in breakout.text
    assert finding.mean_result == approx(returns[is_fade].mean())
    assert finding.others_mean_result == approx(returns[~is_fade].mean(), abs=2e-4)


def test_the_saving_is_that_of_skipping_each_call_that_a_check_warned_of(setups):
    home, summary = setups
    agent = ReviewAgent(home)
    fades = [one for one in traders.breakouts_and_fades(1) if one["setup"] == "fade"]
    warned = pd.DataFrame(one for one in fades if check(agent, one).verdict == "avoid")
    pnl = warned["size"] * (warned.exit_price - warned.entry) * np.where(warned.rating == "Buy", 1, -1)
    row = table(home.root, "memory_evaluations").iloc[0]

    assert 0 < len(warned) < len(fades)
    assert (row.saved, row.saved_unit, row.skipped) == (approx(-pnl.sum()), "USD", len(warned))
    assert 0 < row.saved_low < row.saved < row.saved_high
    assert summary.strip().startswith(f"Heeding      Skipping the {len(warned)} closed trades")
    overview = (home.root / "logs/site/index.html").read_text()
    assert row.heeding in overview.partition('id="change"')[0]
    assert "the lessons help" not in summary + overview


def test_a_reflection_names_the_finding_only_if_that_came_first(setups):
    home, _ = setups
    (finding,) = standing(home).query("kind == 'avoid'").itertuples()
    texts = table(home.root, "reflections")[["decision_id", "text"]]
    fades = closed_trades(home.root).merge(texts).query("extra.str.contains('fade')")
    names_it = fades.text.str.contains(f"finding {finding.finding_id} had warned against trades tagged setup")
    assert names_it.sum() == table(home.root, "memory_evaluations").skipped.item() > 0
    assert not names_it[fades.date < finding.found_on].any()


def test_the_model_is_told_of_the_warning_and_no_reply_is_paid_for_twice(tmp_path, prices, monkeypatch):
    trades = traders.breakouts_and_fades(1)
    last_fade = next(one for one in reversed(trades) if one["setup"] == "fade")
    with serving(monkeypatch) as claude:
        home = learned(tmp_path / "alone", prices, [last_fade])
        assert "A known mistake" not in claude.prompts[0]
        paid = table(home.root, "reflections").text.item()
        learned(home.root, prices, trades, llm={"provider": "rules"})
        run_core(make_home(home.root, prices={"source": str(prices)}, returns={"extra_horizons": []}))
        assert len(claude.requests) == 1
        assert paid in set(table(home.root, "reflections").text)

        again = last_fade | {"trade_id": "again", "thesis": "One more."}
        learned(home.root, prices, [again])
    (finding,) = standing(home).query("kind == 'avoid'").finding_id
    assert f"finding {finding} had warned against" in claude.prompts[1]


BETS = st.tuples(st.sampled_from([0.15, 0.5, 0.85]), st.floats(0.002, 0.06), st.floats(0.002, 0.06))


def changing_odds(early, late, others, stake_on_wins):
    """The tagged calls change their odds midway, and their stakes may turn a mean gain into a loss."""
    rng = np.random.default_rng(0)
    trades = []
    for number in range(500):
        is_tagged = rng.random() < 0.3
        result = traders.bet(rng, *((early if number < 300 else late) if is_tagged else others))
        one = traders.trade(rng, number, result, mood="tagged" if is_tagged else "calm")
        trades.append(one | {"size": one["size"] * (stake_on_wins if result > 0 else 1)})
    return traders.numbered(trades)


def test_no_order_ever_stands_against_the_money(tmp_path_factory, prices):
    others = ["setup", "screen", "risk", "thesis", "size", "position_value", "size_after_loss"]
    orders = set()

    @settings(max_examples=8, deadline=None, derandomize=True, database=None)
    @given(st.builds(changing_odds, BETS, BETS, BETS, st.sampled_from([0.3, 1, 3])))
    @example(changing_odds((0.15, 0.02, 0.02), (0.85, 0.06, 0.01), (0.85, 0.02, 0.02), 1))
    def holds_after_every_close(trades):
        root = tmp_path_factory.mktemp("bets")
        history = FindingHistory.read(learned(root, prices, trades, findings={"ignore": others}))
        closed = closed_trades(root)
        for moment in closed.known_at.drop_duplicates():
            for finding in history.at(int(moment.timestamp())):
                if finding.retired_on:
                    continue
                assert (finding.cost > 0) == (finding.kind == "avoid")
                if [one["feature"] for one in finding.conditions] == ["mood"] and not finding.side:
                    is_under = closed.extra.str.contains(finding.conditions[0]["value"])
                    assert finding.cost == approx(-closed.pnl[is_under & (closed.known_at <= moment)].sum())
                    orders.add(finding.kind)
        stored = table(root, "findings").query("retired_on.isna()")
        assert ((stored.cost > 0) == (stored.kind == "avoid")).all()

    holds_after_every_close()
    assert orders == {"avoid", "favour"}


def test_a_finding_is_retired_at_the_close_that_turns_its_total(tmp_path, prices):
    trades = traders.breakouts_and_fades(1)
    windfall = traders.trade(np.random.default_rng(0), 760, 0.5, setup="fade", trade_id="windfall", size=5000)
    agent = ReviewAgent(learned(tmp_path, prices, [*trades, windfall]))
    days = (windfall["date"], None)
    assert [agent.check("Z1", "Buy", as_of=day, fields={"setup": "fade"}).verdict for day in days] == [
        "avoid",
        "no evidence",
    ]


@pytest.mark.parametrize(
    "journal",
    [
        lambda: traders.fair_setups(1, 600),
        lambda: traders.fair_setups(1, 600, spread=1.2),
        lambda: traders.pooled_accounts(1, accounts=10),
    ],
    ids=["fair setups", "heavy tails", "pooled accounts"],
)
def test_a_win_rate_alone_gives_no_order(tmp_path, prices, journal):
    calls = journal()
    agent = ReviewAgent(learned(tmp_path, prices, calls))
    assert {check(agent, call).verdict for call in calls[-100:]} == {"no evidence"}
    assert "setup" not in set_aside(Home.open(tmp_path))


def test_what_is_made_from_a_final_size_is_hindsight_too(tmp_path, prices):
    home = learned(tmp_path, prices, traders.averages_down(1, 600))
    assert conditions(home) == []
    assert {"size", "size_after_loss", "stake_amount"} <= set_aside(home).keys()


def test_losers_that_are_left_open_earn_no_favour_live_or_in_a_backfill(tmp_path, prices):
    trades = traders.leaves_losers_open(prices, 1, 700)
    backfill = learned(tmp_path / "backfill", prices, trades)
    closed_only = learned(tmp_path / "closed", prices, [one for one in trades if one["exit_price"]])
    assert (conditions(backfill), len(conditions(closed_only))) == ([], 1)

    live = make_home(tmp_path / "live", prices={"source": str(prices)}, returns={"extra_horizons": []})
    for day in (trades[300]["date"], "2024-01-01"):
        made = [stated(one) for one in trades if one["date"] < day]
        run_core(Home.open(live.root, as_of=day), [write_picks(live.root / "calls.csv", made)])
    assert_same_tables(backfill.root, live.root, "findings", "finding_events", "finding_searches")


def test_open_trades_without_a_price_withhold_a_finding_and_the_run_says_why(tmp_path, prices):
    home = learned(tmp_path, prices, traders.leaves_losers_open(prices, 1, 700, is_priced=False))
    assert conditions(home) == []
    assert "overdue open trades without a price could overturn it" in command(tmp_path, "findings").out


def test_an_overdue_position_counts_at_its_last_close(tmp_path, prices):
    trades = traders.breakouts_and_fades(1)
    closes = pd.read_parquet(prices).query("ticker == 'T1'").set_index("date").close
    held = {"date": "2019-06-03", "ticker": "T1", "rating": "Buy", "entry": closes["2019-06-03"], "size": 10}
    learned(tmp_path, prices, [*trades, dict.fromkeys(trades[0]) | held | {"setup": "fade"}])
    (finding,) = ReviewAgent(tmp_path).check("Z1", "Buy", fields={"setup": "fade"}).findings
    marked = 10 * (closes[: str(finding.marked_on)].iloc[-1] - held["entry"])
    fades = closed_trades(tmp_path).query("extra.str.contains('fade')")
    assert finding.cost == approx(-fades.pnl.sum() - marked)
    assert "That counts one that was still open" in finding.text


def test_open_trades_that_turn_a_total_retire_the_finding_although_nothing_closes(tmp_path, prices):
    trades = traders.breakouts_and_fades(1, 1000)
    closes = pd.read_parquet(prices).pivot(index="date", columns="ticker", values="close")
    riser = (closes.loc["2021-06-30"] / closes.loc["2020-12-10"]).idxmax()
    held = {"date": "2020-12-10", "ticker": riser, "rating": "Buy", "entry": closes.at["2020-12-10", riser]}
    trades.append(dict.fromkeys(trades[0]) | held | {"size": 5000, "setup": "fade"})
    backfill = learned(tmp_path / "backfill", prices, trades)
    live = learned(tmp_path / "live", prices, trades, as_of="2020-12-20")
    assert FADE in conditions(live)

    for day in ("2021-07-02", None):
        run_core(Home.open(live.root, as_of=day))
        assert FADE not in conditions(live)
    assert_same_tables(backfill.root, live.root, "findings", "finding_events")


def test_a_setup_whose_losers_are_never_sold_is_no_hindsight(tmp_path, prices):
    trades = traders.leaves_losers_open(prices, 1, 400, left_open=1)
    assert "setup" not in set_aside(learned(tmp_path, prices, trades))


def test_a_large_gain_in_another_currency_ends_a_warning_from_then_on(tmp_path, prices):
    trades = [one | {"currency": "USD"} for one in traders.breakouts_and_fades(1, 1000)]
    learned(tmp_path, prices, trades)
    before = command(tmp_path, "findings", "--as-of", "2020-12-14", "--json").json
    rng = np.random.default_rng(0)
    in_euros = [
        traders.trade(rng, 510, 0.2, setup="fade", currency="EUR", trade_id=f"E{n}") for n in range(25)
    ]
    assert FADE in conditions(Home.open(tmp_path))
    assert FADE not in conditions(learned(tmp_path, prices, in_euros[:12]))
    learned(tmp_path, prices, in_euros)
    assert command(tmp_path, "findings", "--as-of", "2020-12-14", "--json").json == before


def test_one_blank_size_leaves_the_cost_of_the_others(tmp_path, prices):
    trades = traders.breakouts_and_fades(1)
    next(one for one in trades if one["setup"] == "fade")["size"] = None
    (finding,) = standing(learned(tmp_path, prices, trades)).query("kind == 'avoid'").itertuples()
    fades = closed_trades(tmp_path).query("extra.str.contains('fade')")
    assert (finding.cost, finding.cost_unit) == (approx(-fades.pnl.sum()), "USD")
    assert f"Of the {len(fades)} such trades, the {len(fades) - 1} with a P&L in USD lost" in finding.text


@pytest.mark.parametrize(("operator", "size"), [(AT_MOST, 0.9999), (AT_LEAST, 1.0001), (AT_LEAST, 1234567.5)])
def test_a_threshold_is_printed_as_it_is_tested(operator, size):
    assert f"{size:,} or" in feature_named("size", Origin.STATED).words(operator, size)


def test_findings_of_format_2_keep_their_ids_or_are_named_as_they_go(tmp_path, prices, monkeypatch):
    """The stored tables are those that format 2 made of the same journal."""
    learned(tmp_path, prices, traders.revenge_among_setups(0))
    for stored in (Path(__file__).parents[1] / "fixtures/findings-0.2").iterdir():
        shutil.copy(stored, tmp_path / "data/warehouse" / stored.stem / "all.parquet")
    (tmp_path / "data/warehouse/_manifest.jsonl").unlink()
    assert ReviewAgent(tmp_path).check("Z1", "Buy", fields={"setup": "breakout"}).verdict == "no evidence"

    first, second = (command(tmp_path, "run").err for _ in range(2))
    assert '"Avoid trades tagged setup = breakout" (F-644ead) no longer stands' in first
    assert '"Favour trades tagged setup = fade" (F-c2ff3e) no longer stands' in first
    assert "F-9a9c3f" not in first
    assert "no longer stands" not in second
    found = standing(Home.open(tmp_path)).set_index("finding_id")
    assert found.text["F-9a9c3f"].startswith("Avoid trades tagged mood = revenge.")
    assert FADE in conditions(Home.open(tmp_path))


def test_ten_real_investors_differ_and_share_no_habit(tmp_path, real_data):
    home = make_home(tmp_path, prices={"source": str(real_data / "prices/retail10_daily.csv")})
    run_core(home, [real_data / "trades/retail10_fills.csv"])
    assert table(tmp_path, "finding_searches").rules_tested.iloc[-1] > 1000
    assert conditions(home) == []
