import json

import pytest

from reflection_assets.llm.messages import Reply
from reflection_assets.reflection.model.validation import (
    BadReply,
    cites_alpha,
    concrete_lesson,
    count_sentences,
    read_reflection,
)

GOOD = "The alpha was +1.2%. The thesis held."


def reply(content, stop_reason="end_turn"):
    return Reply(content if isinstance(content, str) else json.dumps(content), stop_reason, 1, 1, 0.0)


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("It rose 2.9% vs. SPY's 1.7%. Good.", 2),
        ("U.S. Treasury yields fell, e.g. The ten-year. Acme Inc. rose.", 2),
        ("Demand fell in the U.S. The thesis failed.", 2),
        ("BRK.B and VOD.L lagged. Why? Rates! +1.2% was luck", 4),
        ('It said "buy." That was right.', 2),
        ("判断正确，超额收益为+1.2%。动量得到了验证！下次等待回调。", 3),
        ("...", 0),
    ],
)
def test_counting_sentences(text, sentences):
    assert count_sentences(text) == sentences


@pytest.mark.parametrize(
    ("text", "alpha", "cited"),
    [
        ("It returned +2.9% with +1.2% alpha.", 0.0123, True),
        ("It returned +2.9% (alpha +1.2%).", 0.0123, True),
        ("The +1.2% alpha is 3% short of the target.", 0.0123, True),
        ("It beat SPY by 1.2 percentage points.", 0.0123, True),
        ("An alpha of −1.2%.", -0.0123, True),
        ("It lagged SPY by 1.2%.", -0.0123, True),
        ("A negative alpha of 1.2%.", -0.0123, True),
        ("超额收益为＋1.2％。", 0.0123, True),
        ("An alpha of -0.0%.", -0.0001, True),
        ("It lagged SPY by 1.2%.", 0.0123, False),
        ("An alpha of 1.2%.", -0.0123, False),
        ("An alpha of -1.2%.", 0.0123, False),
        ("An alpha of +11.2%.", 0.0123, False),
        ("It returned +1.2%, an alpha of +2.9%.", 0.0123, False),
        ("Alpha was +1.2%, or rather +5.0% alpha.", 0.0123, False),
        ("The alpha was positive.", 0.0123, False),
    ],
)
def test_the_alpha_cited_must_be_the_one_measured(text, alpha, cited):
    assert cites_alpha(text, alpha) is cited


@pytest.mark.parametrize(
    ("lesson", "ticker", "kept"),
    [
        ("Wait for RSI to fall under 60 before buying.", "NVDA", True),
        ("A stop under the last swing low limits such losses.", "A", True),
        ("Be cautious when RSI is above 70 and volume is falling.", "NVDA", True),
        ("等待RSI回落到60以下再买入。", "NVDA", True),
        ("Be careful.", "NVDA", False),
        ("Always be more careful and do more research.", "NVDA", False),
        ("Wait for NVDA's earnings before buying.", "NVDA", False),
        ("Wait for RELIANCE to report before buying.", "RELIANCE.NS", False),
        ("Wait for a pullback first. Then buy half of the position.", "NVDA", False),
        ("Wait for " + "a very " * 50 + "deep pullback.", "NVDA", False),
    ],
)
def test_only_a_concrete_lesson_without_the_ticker_is_kept(lesson, ticker, kept):
    assert concrete_lesson(lesson, ticker) == (lesson if kept else None)


@pytest.mark.parametrize(
    "bad",
    [
        reply({"reflection": GOOD}, "refusal"),
        reply({"reflection": GOOD}, "max_tokens"),
        reply(GOOD),
        reply([GOOD]),
        reply({"reflection": "The alpha was +1.2%."}),
        reply({"reflection": GOOD + " One. Two. Three."}),
        reply({"reflection": GOOD + " So" + " long" * 400}),
    ],
)
def test_bad_replies_are_refused(bad):
    with pytest.raises(BadReply):
        read_reflection(bad, "NVDA", 0.0123)


def test_a_good_reflection_is_stored_as_one_line_whatever_else_the_reply_holds():
    fields = {"reflection": "The alpha was +1.2%.\n\nIt held \ud83d.", "lesson": 7, "source_type": "vibes"}
    read = read_reflection(reply(fields), "NVDA", 0.0123)
    assert (read.text, read.lesson, read.source_type) == ("The alpha was +1.2%. It held ?.", None, None)
