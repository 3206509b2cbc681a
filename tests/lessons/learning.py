"""Measures whether the memory learns a planted bias: python -m tests.lessons.learning PRICES_FOLDER"""

import sys
import tempfile
from pathlib import Path

from reflection_assets import ReviewAgent
from reflection_assets.pipeline.runs import run_core
from tests.support.homes import make_home, write_picks
from tests.support.pickers import overbought_loser, without_rsi


def warned_shares(root, prices, seed, start="2022-01-01", **review):
    """After a year of picks, how often the top lesson and the section warn: above RSI 70, and below 55."""
    home = make_home(
        root,
        prices={"source": str(prices)},
        review_agent={
            "instant_reflection_enabled": True,
            "bias_protection_enabled": True,
            "win_measure": "return",  # the losses are planted in returns
            **review,
        },
    )
    picks = overbought_loser(prices, seed, start, "2023-07-01")
    run_core(home, [write_picks(root / "picks.csv", map(without_rsi, picks))])
    agent, later = ReviewAgent(home), [pick for pick in picks if pick["date"] >= "2023-01-01"]

    def share(chosen):
        tops = [agent.get_similar_lessons(pick["ticker"], pick["date"], 1) for pick in chosen]
        sections = [agent.vft_section(pick["ticker"], pick["date"]) for pick in chosen]
        ranked = sum(top[0].lesson_type == "negative" for top in tops if top) / len(chosen)
        return ranked, sum("Findings that apply" in text and "Avoid" in text for text in sections) / len(
            chosen
        )

    return share([pick for pick in later if pick["rsi"] > 70]), share(
        [pick for pick in later if pick["rsi"] < 55]
    )


if __name__ == "__main__":
    for mirror in (True, False):
        shares = []
        for seed in range(10):
            with tempfile.TemporaryDirectory() as folder:
                shares.append(
                    warned_shares(
                        Path(folder), Path(sys.argv[1]).resolve(), seed, mirror_avoid_lessons=mirror
                    )
                )
        for name, group in zip(("RSI above 70", "RSI below 55"), zip(*shares, strict=True), strict=True):
            top = [ranked for ranked, _ in group]
            print(
                f"mirror {mirror}, {name}: mean {sum(top) / len(top):.0%}, {min(top):.0%} to {max(top):.0%}"
            )
