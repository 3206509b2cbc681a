import codecs
import subprocess
from pathlib import Path

import pytest

from reflection_assets.config.settings import ReviewSettings
from reflection_assets.errors import InputError
from reflection_assets.storage.schemas.review import PROMPT_EVALUATIONS
from tests.review.tables import files_in, pick, review_home, rows_of, week
from tests.support.steps import stale_weeks, update_prompt_evaluations, update_weekly_reports

STEPS = ReviewSettings().fincot_steps
MEASURES = ("fincot_completeness", "lesson_citation_rate", "decision_consistency", "confidence_calibration")
SHOWN = ["L-3f9a1c", "L-00aa11"]
BY_OUR_PICKER = {"prompt_version": "0a1b2c3d", "lessons_shown": SHOWN}
WEAK = [
    pick(0, "AAPL", alpha=-0.01, days=3, conviction=0.9, text="It looks cheap.", **BY_OUR_PICKER),
    pick(
        0,
        "MSFT",
        alpha=0.01,
        days=3,
        conviction=0.3,
        text="Final Decision: a small buy.",
        prompt_version="0a1b2c3d",
    ),
]


def evaluate(root, picks, **settings):
    home = review_home(root, picks, weekly_reflection_enabled=False, **settings)
    summary = update_prompt_evaluations(home, stale_weeks(home)[:1])
    return rows_of(home, PROMPT_EVALUATIONS)[0], summary


def test_completeness_is_the_mean_share_of_steps_in_theses(tmp_path):
    texts = [
        " ".join(STEPS),
        "TREND  confirmation; **entry-signal**; Final_Decision twice: Final Decision",
        "No.",
        " ",
    ]
    row, _ = evaluate(tmp_path, [pick(0, f"T{place}", text=text) for place, text in enumerate(texts)])
    assert row["theses"] == 3
    assert row["fincot_completeness"] == pytest.approx((6 / 6 + 3 / 6 + 0) / 3)


def test_the_steps_are_configurable(tmp_path):
    row, _ = evaluate(
        tmp_path, [pick(0, text="趋势确认。P/E (ttm): 9")], fincot_steps=["趋势确认", "P/E (ttm)", "Moat"]
    )
    assert row["fincot_completeness"] == pytest.approx(2 / 3)


def test_citations_count_among_decisions_that_had_lessons(tmp_path):
    picks = [
        pick(0, "A", text="L-ffffff is made up, but I follow [L-00aa11].", lessons_shown=SHOWN),
        pick(0, "B", text="No lesson here.", lessons_shown=SHOWN),
        pick(0, "C", text="I follow L-ffffff.", lessons_shown=SHOWN),
        pick(0, "D", text="I follow L-3f9a1c.", lessons_shown=[]),
        pick(0, "E", text="There were none yet."),
    ]
    row, _ = evaluate(tmp_path, picks)
    assert (row["had_lessons"], row["lesson_citation_rate"]) == (3, pytest.approx(1 / 3))


def test_consistency_calibration_and_brier_score(tmp_path):
    results = [(0.9, 0.01), (0.7, 0.01), (0.8, -0.01), (0.6, -0.01), (0.5, -0.01), (0.3, 0.01), (0.2, -0.01)]
    picks = [
        pick(0, f"T{n}", alpha=alpha, days=3, conviction=sure) for n, (sure, alpha) in enumerate(results)
    ]
    left_out = [
        pick(0, "H", "Hold", days=3, conviction=0.9),
        pick(0, "N", days=3),
        pick(0, "P", conviction=0.9),
    ]
    row, _ = evaluate(tmp_path, picks + left_out)
    assert (row["graded"], row["pending"]) == (7, 1)
    assert row["decision_consistency"] == pytest.approx(4 / 7)
    assert row["confidence_calibration"] == pytest.approx(2 / 3 - 1 / 4)
    assert row["brier_score"] == pytest.approx((0.01 + 0.09 + 0.64 + 0.36 + 0.25 + 0.49 + 0.04) / 7)
    assert [(band["calls"], band["hit_rate"]) for band in row["reliability"]][:2] == [(2, 0.5), (1, 0)]


def test_a_measure_without_data_is_null(tmp_path):
    row, summary = evaluate(tmp_path, [pick(0, days=3)])
    assert [row[name] for name in MEASURES] == [None] * 4
    assert (row["suggestions"], summary["diff"]) == ([], "")


def test_measures_are_split_by_prompt_version(tmp_path):
    picks = [
        pick(0, text="Entry Signal", prompt_version="0a1b2c3d", lessons_shown=[]),
        pick(1, text=" ".join(STEPS), prompt_version="new"),
    ]
    row, summary = evaluate(tmp_path, picks)
    split = {own["prompt_version"]: own["fincot_completeness"] for own in row["by_prompt_version"]}
    assert split == pytest.approx({"new": 1, "0a1b2c3d": 1 / 6})
    assert "version 0a1b2c3d | 16.6% of 1" in summary["markdown"]


def test_suggestions_name_the_measure_and_quote_examples(tmp_path):
    row, summary = evaluate(tmp_path, WEAK, prompt_optimization_dir="notes")
    assert tuple(suggestion["measure"] for suggestion in row["suggestions"]) == MEASURES
    assert {suggestion["examples"][0] for suggestion in row["suggestions"]} == {"2024-03-04:AAPL"}
    assert summary["markdown"].count("> It looks cheap.") == 4
    assert "git apply notes/2024-03-04.diff" in summary["markdown"]


def test_a_sound_week_gets_no_suggestion(tmp_path):
    text = " ".join([*STEPS, SHOWN[0]])
    sure = pick(0, "A", days=3, conviction=0.8, text=text, lessons_shown=SHOWN)
    row, _ = evaluate(tmp_path, [sure, pick(0, "B", alpha=-0.01, days=3, conviction=0.4, text=text)])
    assert [row[name] for name in MEASURES] == [1] * 4
    assert row["suggestions"] == []


@pytest.mark.parametrize("in_repository", [False, True])
@pytest.mark.parametrize(
    "prompt",
    [
        b"a\nb\n\nd\ne\n",
        b"a\r\nb\r\n",
        b"a\nb",
        b"a\r\nb",
        b"\xef\xbb\xbfone",
        b"caf\xe9\x0c\n\n\n",
        b"",
        None,
    ],
)
@pytest.mark.slow
def test_git_applies_the_diff_and_no_run_touches_the_prompts(tmp_path, prompt, in_repository):
    root = tmp_path / "team" / "home"
    own = root / "prompts" / "portfolio_manager.md"
    own.parent.mkdir(parents=True)
    if prompt is not None:
        own.write_bytes(prompt)
    if in_repository:
        subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    home = review_home(root, WEAK, weekly_reflection_enabled=False)
    original, before = home.prompt_path(own.name).read_bytes(), files_in(own.parent)
    patch = Path(update_prompt_evaluations(home, [week(0)])["diff"])
    assert files_in(own.parent) == before

    subprocess.run(["git", "apply", patch], cwd=root, check=True, capture_output=True)
    patched = own.read_bytes()
    assert patched.endswith(
        original.removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)[-1] if original else b""
    )
    assert set(original.removeprefix(codecs.BOM_UTF8).splitlines()) <= set(patched.splitlines())
    assert patched.count(b"\r\n") == (patched.count(b"\n") if b"\r\n" in original else 0)
    for suggestion in rows_of(home, PROMPT_EVALUATIONS)[0]["suggestions"]:
        assert suggestion["instruction"].encode() in patched

    assert "The prompt now says this" in update_prompt_evaluations(home, stale_weeks(home))["markdown"]
    assert not patch.exists()


def test_suggestions_cannot_be_pointed_at_the_prompts(tmp_path):
    home = review_home(tmp_path, WEAK, prompt_optimization_dir="prompts/ideas")
    with pytest.raises(InputError, match="prompt_optimization_dir"):
        update_prompt_evaluations(home, [week(0)])
    assert update_weekly_reports(home, [week(-1)])["rows"] == 1
    assert not (tmp_path / "prompts").exists()
