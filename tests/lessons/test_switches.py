"""Each switch changes its own part of the ranking and of the section, and nothing else."""

import re
from itertools import product

import pytest
from pytest import approx

from reflection_assets import ReviewAgent
from reflection_assets.domain.clock import cutoff, seconds
from reflection_assets.pipeline.runs import run_core
from tests.support.homes import LESSON_SWITCHES, make_home, sessions, table, write_picks
from tests.support.markets import START, TICKERS, current_context, make_picks, write_market

ROOMY = {"max_lessons": 1000, "max_positive_ratio": 1}  # eviction has its own tests
LITERAL = {"offer_unproven_lessons": True}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("switches")
    write_market(root, 1, 420)
    run_core(make_home(root), [write_picks(root / "picks.csv", make_picks(1, 900, last=410))])
    return root


@pytest.fixture(scope="module")
def moments(root):
    """A ticker and a date for each regime."""
    home = make_home(root)
    candidates = product(TICKERS, sessions(START, 420)[300::3])
    found = {
        current_context(home, ticker, seconds(cutoff(day, "UTC"))).regime: (ticker, day)
        for ticker, day in candidates
    }
    assert set(found) == {"trending", "ranging", "volatile"}
    return found


def agent(root, **review):
    home = make_home(root, review_agent={**ROOMY, **LITERAL, **review})
    run_core(home)
    return ReviewAgent(home)


@pytest.mark.parametrize(
    "switches", list(product([False, True], repeat=4)), ids=lambda on: "".join(map(str, map(int, on)))
)
@pytest.mark.slow
def test_every_combination(root, moments, switches):
    instant, by_regime, protected, split = switches
    plain = agent(root, instant_reflection_enabled=instant)
    baseline = {
        regime: {lesson.lesson_id: lesson for lesson in plain.get_similar_lessons(*moment, 999)}
        for regime, moment in moments.items()
    }
    stored = table(root, "lessons")
    switched = agent(root, **dict(zip(LESSON_SWITCHES, switches, strict=True)))

    assert table(root, "lessons").equals(stored)  # factors never reach storage
    assert (stored.confidence != 0.5).any() == instant
    for regime, moment in moments.items():
        lessons = switched.get_similar_lessons(*moment, 999)
        assert {lesson.lesson_id for lesson in lessons} == set(baseline[regime]) != set()
        assert [lesson.score for lesson in lessons] == sorted(
            (lesson.score for lesson in lessons), reverse=True
        )
        for lesson in lessons:
            factor = 0.4 if by_regime and lesson.source_regime not in (regime, "unknown") else 1
            factor *= 1.15 if protected and lesson.lesson_type == "negative" else 1
            factor *= (
                1.3
                if split and lesson.source_type == ("subjective" if regime == "trending" else "factual")
                else 1
            )
            assert 0.5 <= lesson.similarity == baseline[regime][lesson.lesson_id].similarity
            assert lesson.score == approx(lesson.similarity * lesson.confidence * factor)

        lines = re.findall(r"(?m)^- (.*)\((L-\w+); (.*)\)$", switched.vft_section(*moment))
        assert lines
        for start, lesson_id, standing in lines:
            lesson = baseline[regime][lesson_id]
            labels = ["[Avoid] "] * (protected and lesson.lesson_type == "negative")
            labels += [f"[{lesson.source_regime.title()} Market Lesson] "] * by_regime
            labels += [f"[{lesson.source_type.title()}] "] * split
            calls = lesson.helpful + lesson.harmful
            assert start == "".join(labels) + lesson.text + " "
            assert standing.startswith(
                f"confidence {lesson.confidence:.2f}; borne out {lesson.helpful} of {calls}"
            )
            assert ("thin evidence" in standing) == (calls < 10)


@pytest.mark.parametrize(
    ("switch", "factor", "regime", "favoured"),
    [
        (
            "regime_aware_enabled",
            "regime_mismatch_factor",
            "ranging",
            lambda top: top.source_regime != "ranging",
        ),
        (
            "bias_protection_enabled",
            "negative_confidence_boost",
            "ranging",
            lambda top: top.lesson_type == "negative",
        ),
        (
            "fact_subjective_split_enabled",
            "trending_subjective_boost",
            "trending",
            lambda top: top.source_type == "subjective",
        ),
        (
            "fact_subjective_split_enabled",
            "ranging_factual_boost",
            "volatile",
            lambda top: top.source_type == "factual",
        ),
    ],
)
def test_a_factor_in_the_config_file_changes_the_ranking(root, moments, switch, factor, regime, favoured):
    tops = [
        agent(root, **{switch: True, factor: value}).get_similar_lessons(*moments[regime])[0]
        for value in (0.01, 100)
    ]
    assert [favoured(top) for top in tops] == [False, True]


def test_chinese_labels(root, moments):
    chinese = agent(root, regime_aware_enabled=True, language="zh")
    assert "[趋势市经验]" in chinese.vft_section(*moments["trending"])
    assert "[震荡市经验]" in chinese.vft_section(*moments["ranging"])


def test_a_section_makes_no_point_twice_and_shows_nothing_refuted(root, moments):
    plain = agent(root)
    for moment in moments.values():
        section = plain.vft_section(*moment)
        points = re.findall(r"(?m)^- (Do not \w+|Favour \w+|Hold).*? at RSI (\w+ \w+)", section)
        assert 0 < len(points) == len(set(points)) <= 5
        assert all(
            2 * int(good) > int(calls) for good, calls in re.findall(r"borne out (\d+) of (\d+)", section)
        )


def test_a_ticker_without_recent_prices_gets_the_best_evidenced_lessons(root):
    plain = agent(root)
    lessons = plain.get_similar_lessons("ZZZ", limit=999)
    strengths = [
        (lesson.helpful - lesson.harmful) / (lesson.helpful + lesson.harmful) ** 0.5 for lesson in lessons
    ]
    assert not any(lesson.matched for lesson in lessons)
    assert strengths == approx(sorted(strengths, reverse=True))
    assert "unmatched" in plain.vft_section("ZZZ")
    assert plain.vft_section("AAA", as_of=START) == ""


def test_unproven_lessons_are_a_record_with_their_labels_and_no_order(root, moments):
    quiet = agent(root, **dict.fromkeys(LESSON_SWITCHES, True), offer_unproven_lessons=False)
    for moment in moments.values():
        section = quiet.vft_section(*moment)
        lessons = {lesson.lesson_id: lesson for lesson in quiet.get_similar_lessons(*moment, 999)}
        records = re.findall(
            r"\[\w+ Market Lesson] \[\w+] (?:Buy|Sell)s .* won (\d+) of (\d+): no edge shown. \((.*)\)",
            section,
        )
        assert records
        for wins, calls, lesson_id in records:
            lesson = lessons[lesson_id]
            assert int(calls) == lesson.helpful + lesson.harmful
            assert int(wins) == (lesson.helpful if lesson.lesson_type == "positive" else lesson.harmful)
        assert not re.search("Avoid|Do not|Favour", section)
        assert not any(lesson.proven for lesson in lessons.values())
