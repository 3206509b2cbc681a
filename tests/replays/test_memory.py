"""An arm is told what a real home would have told it, and nothing of the future."""

import numpy as np
import pandas as pd
import pytest

from reflection_assets import DecisionLog, ReviewAgent, replay
from reflection_assets.pipeline.runs import run_core
from reflection_assets.replays.result import paired_interval
from tests.replays.pickers import DAYS, TICKERS, alphas_ahead, market_home, momentum, noisy, with_a_habit
from tests.support.homes import table, write_picks, write_prices

SPAN = {"tickers": TICKERS, "start": DAYS[130], "end": DAYS[480], "quiet": True}
REVENGE = {"rating": "Buy", "text": "Again.", "fields": {"mood": "revenge"}}


def recording(picker, seen):
    """The arm with memory is listed first."""

    def recorded(brief):
        answer = picker(brief)
        seen.setdefault((brief.date, brief.ticker), []).insert(brief.arm != "memory", (brief, answer))
        return answer

    return recorded


@pytest.fixture(scope="module")
def walked(tmp_path_factory):
    home = market_home(tmp_path_factory.mktemp("home"), 1)
    seen = {}
    picker = with_a_habit(alphas_ahead(home.root / "prices", TICKERS), 1)
    return home, replay(recording(picker, seen), home, **SPAN), seen


def test_a_picker_that_heeds_its_check_is_helped(walked):
    home, result, seen = walked
    alphas = alphas_ahead(home.root / "prices", TICKERS)
    scores = [
        [
            0 if answer is None else alphas.at[str(day), ticker] * (1 if answer["rating"] == "Buy" else -1)
            for _, answer in arms
        ]
        for (day, ticker), arms in seen.items()
    ]
    assert (result.score_with, result.score_without) == pytest.approx(tuple(np.mean(scores, axis=0)))
    assert (result.verdict, result.opportunities) == ("helps", 710)
    assert 0 < result.interval[0] < result.difference < result.interval[1]


def test_the_memory_equals_that_of_a_home_with_the_arms_calls(walked, tmp_path):
    _, _, seen = walked
    calls = [
        {
            "date": day,
            "ticker": ticker,
            "rating": answer["rating"],
            "thesis": answer["text"],
            **answer["fields"],
        }
        for (day, ticker), ((_, answer), _) in seen.items()
        if answer
    ]
    home = market_home(tmp_path, 1)
    run_core(home, [write_picks(tmp_path / "picks.csv", calls)])
    log, agent = DecisionLog(home), ReviewAgent(home)
    verdicts = set()
    for (day, ticker), ((brief, _), _) in list(seen.items())[::17]:  # long after the replay has moved on
        assert brief.past_context == log.get_past_context(ticker, as_of=day)
        assert brief.vft_section == agent.vft_section(ticker, as_of=day)
        assert brief.check(**REVENGE) == agent.check(ticker, **REVENGE, as_of=day)
        verdicts.add(brief.check(**REVENGE).verdict)
    assert verdicts == {"no evidence", "avoid"}


def test_the_other_arm_knows_nothing_and_no_brief_has_a_later_bar(walked):
    home, _, seen = walked
    columns = list(table(home.root, "price_histories"))
    for (day, _), ((remembering, _), (forgetting, _)) in seen.items():
        assert (forgetting.context, forgetting.check(**REVENGE).verdict) == ("", "no evidence")
        assert remembering.prices["date"].iloc[-1] == DAYS[DAYS.index(day) - 1]
        assert list(forgetting.prices) == columns


def test_another_future_changes_no_earlier_brief(walked, tmp_path):
    home, _, seen = walked
    other = market_home(tmp_path, 1)
    for number, ticker in enumerate([*TICKERS, "SPY"]):
        closes = pd.read_csv(tmp_path / "prices" / f"{ticker}.csv")["Close"].to_numpy(copy=True)
        closes[400:] *= np.random.default_rng(number).uniform(0.8, 1.2, len(DAYS) - 400)
        write_prices(tmp_path, ticker, closes.tolist(), DAYS[0])
    again = {}
    replay(recording(with_a_habit(alphas_ahead(home.root / "prices", TICKERS), 1), again), other, **SPAN)
    for day, is_same in ((DAYS[395], True), (DAYS[400], True), (DAYS[405], False)):
        first, second = (briefs[day, "T3"][0][0] for briefs in (seen, again))
        assert (first.context == second.context, first.prices.equals(second.prices)) == (is_same, is_same)


def test_a_rule_that_ignores_its_memory_differs_by_exactly_zero(walked):
    result = replay(momentum, walked[0], **SPAN)
    assert (result.verdict, result.difference, result.interval, result.changed) == (
        "no evidence",
        0,
        (0, 0),
        0,
    )


def test_state_that_the_arms_share_favours_neither_and_can_be_kept_apart(walked):
    alphas = alphas_ahead(walked[0].root / "prices", TICKERS)

    def never_twice(key_of):
        """Always right, so that the arm which is asked first would win."""
        asked = set()

        def picker(brief):
            is_new = key_of(brief) not in asked
            asked.add(key_of(brief))
            return (
                {"rating": "Buy" if alphas.at[str(brief.date), brief.ticker] > 0 else "Sell"}
                if is_new
                else None
            )

        return picker

    shared = replay(never_twice(lambda brief: (brief.date, brief.ticker)), walked[0], **SPAN)
    apart = replay(never_twice(lambda brief: (brief.arm, brief.date, brief.ticker)), walked[0], **SPAN)
    assert (shared.verdict, shared.changed, apart.changed) == ("no evidence", 710, 0)


def test_a_picker_that_does_the_opposite_of_its_check_is_hurt(walked):
    home = walked[0]
    habit = with_a_habit(alphas_ahead(home.root / "prices", TICKERS), 1, heeds=False)

    def contrary(brief):
        call = habit(brief)
        is_calm = call["fields"]["mood"] == "calm"
        is_learning = brief.date < DAYS[300]
        return call if is_calm or is_learning or brief.check(**call).verdict == "avoid" else None

    assert replay(contrary, home, **SPAN | {"end": DAYS[800]}).verdict == "hurts"


def test_a_few_lucky_weeks_are_no_evidence():
    days = np.repeat(np.arange(100) * 7 + 19_000, 20)
    assert paired_interval(np.where(days == days[0], 0.05, 0), days, 5) == (None, None)
    assert paired_interval(np.where(np.isin(days, days[::500]), 0.05, 0), days, 5)[0] < 0


@pytest.mark.slow
def test_over_many_seeds_a_habit_is_found_and_noise_is_not(tmp_path):
    verdicts = []
    for seed in range(100, 120):
        home = market_home(tmp_path / str(seed), seed)
        pickers = (with_a_habit(alphas_ahead(home.root / "prices", TICKERS), seed), noisy(seed))
        verdicts.append([replay(picker, home, **SPAN | {"end": DAYS[630]}).verdict for picker in pickers])
    assert sum(habit == "helps" for habit, _ in verdicts) >= 18
    assert sum(noise != "no evidence" for _, noise in verdicts) <= 2
