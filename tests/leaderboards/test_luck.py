"""Skill is told from luck. On real prices: python -m tests.leaderboards.test_luck FIRST LAST PRICES"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from reflection_assets.pipeline.runs import run_steps
from reflection_assets.pipeline.steps import STEPS
from reflection_assets.reports.groups.lookup import read_leaderboard
from tests.review.tables import pick, review_home
from tests.support.homes import make_home, table, write_picks
from tests.support.pickers import between
from tests.support.steps import update_leaderboards


def flippers(seed, sources=60, calls=200):
    """Their stocks move together within a week, and have fat tails."""
    rng = np.random.default_rng(seed)
    moves = rng.standard_t(3, (500, 30)) * 0.02 + np.repeat(rng.normal(0, 0.01, 100), 5)[:, None]
    return [
        pick(
            day // 5 * 7 + day % 5,
            f"T{stock}",
            "Buy" if rng.random() < 0.5 else "Sell",
            moves[day, stock],
            source=f"S{source}",
        )
        for source in range(sources)
        for day, stock in (divmod(int(place), 30) for place in rng.choice(moves.size, calls, replace=False))
    ]


def board(root, picks):
    home = review_home(root, picks, as_of="2026-06-01")
    update_leaderboards(home)
    return read_leaderboard(home)


def is_anyone_named(root, prices, seed, ratings):
    """Of 60 who pick real stocks by coin, at any horizon."""
    pool, rng = between(prices, "2018-01-01", "2025-01-01"), np.random.default_rng(seed)
    picks = pd.concat(pool.sample(200, random_state=rng).assign(source=f"S{source}") for source in range(60))
    rows = picks[["date", "ticker", "source"]].assign(rating=rng.choice(ratings, len(picks)))
    home = make_home(root, prices={"source": str(prices)})
    measured = [step.table for step in STEPS if step.group in ("inputs", "outcomes")]
    run_steps(
        home,
        [step for step in STEPS if step.writes[0] in measured],
        files=[write_picks(root / "picks.csv", rows)],
    )
    update_leaderboards(home)
    return (table(root, "leaderboards").query("dimension == 'source'").verdict != "could be luck").any()


@pytest.mark.slow
def test_coin_flippers_are_rarely_called_skilled_or_harmful(tmp_path):
    named = [
        any(row["verdict"] != "could be luck" for row in board(tmp_path / str(seed), flippers(seed)))
        for seed in range(20)
    ]
    assert sum(named) <= 2


def test_planted_skill_and_harm_take_the_ends_and_three_lucky_calls_do_not(tmp_path):
    picks = flippers(1, sources=20)
    for row in picks:
        edge = {"S3": 0.015, "S4": -0.015}.get(row["source"], 0)
        row["alpha"] += edge if row["rating"] == "Buy" else -edge
    lucky = [pick(day, "MOON", "Buy", 0.3, source="Lucky") for day in (0, 50, 100)]
    first, *middle, last, unranked = board(tmp_path, picks + lucky)
    assert (first["value"], first["rank"], first["verdict"]) == ("S3", 1, "skill")
    assert (last["value"], last["verdict"]) == ("S4", "harm")
    assert {row["verdict"] for row in middle} == {"could be luck"}
    assert (unranked["value"], unranked["rank"], unranked["p_value"]) == ("Lucky", None, None)


def test_one_good_week_is_no_skill(tmp_path):
    picks = [pick(day % 5, f"T{day}", alpha=0.05 + day / 1e4, source="Burst") for day in range(100)]
    (row,) = board(tmp_path, picks)
    assert (row["hit_rate"], row["verdict"], row["alpha_low"]) == (1, "could be luck", None)


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]), int(sys.argv[2]))
    with tempfile.TemporaryDirectory() as folder:
        for sides in (["Buy", "Sell"], ["Buy"]):
            homes = {seed: Path(folder, f"{len(sides)}-{seed}") for seed in seeds}
            named = sum(is_anyone_named(root, Path(sys.argv[3]), seed, sides) for seed, root in homes.items())
            print(f"{' or '.join(sides)}: someone was named in {named} of {len(seeds)} seeds")
