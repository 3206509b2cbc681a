"""Measures how often the review finds a planted bias, and how often it finds one in random picks.

python -m tests.review.false_alarms PRICES_FOLDER --seeds 100
"""

import argparse
import tempfile
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np

from reflection_assets.pipeline.due import first_week
from reflection_assets.pipeline.runs import run_core
from reflection_assets.reports.timeline import load_timeline
from reflection_assets.reports.weekly.figures import week_reports
from reflection_assets.reports.weeks import TRAILING_WEEKS, last_finished_week, weeks_between
from tests.support.homes import EVERY_SWITCH, make_home, write_picks
from tests.support.pickers import overbought_loser, random_picker, without_rsi
from tests.support.steps import update_memory_evaluations


@dataclass
class Trial:
    biases: list[list[str]]  # the titles of outcome biases, for each week with 26 weeks of picks behind it
    verdict: str


def learn(root, prices, picks, as_of, holding_days=5, **review):
    home = make_home(
        root,
        as_of=as_of,
        prices={"source": str(prices)},
        returns={"holding_days": holding_days, "extra_horizons": []},
        review_agent={**EVERY_SWITCH, "win_measure": "return", **review},  # biases are planted in returns
    )
    run_core(home, [write_picks(root / "picks.csv", map(without_rsi, picks))])
    return home


def trial(home):
    timeline = load_timeline(home)
    weeks = weeks_between(first_week(home), last_finished_week(home))[TRAILING_WEEKS:]
    titles = [[bias.title for bias in week.outcome_biases] for week in week_reports(home, timeline, weeks)]
    return Trial(titles, update_memory_evaluations(home)["verdict"])


def alarm_rate(trials, words=""):
    return np.mean([any(words in title for title in week) for each in trials for week in each.biases])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prices", type=lambda typed: Path(typed).resolve())
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--picker", choices=["random", "overbought"], default="random")
    parser.add_argument("--years", type=int, default=2, help="of picks; seeds take turns in 2018 to 2025")
    parser.add_argument("--per-year", type=int, default=1000)
    parser.add_argument("--holding-days", type=int, default=5)
    parser.add_argument("--win-measure", choices=["return", "alpha"], default="return")
    options = parser.parse_args()
    picker = random_picker if options.picker == "random" else overbought_loser
    trials = []
    for seed in range(options.seeds):
        year = 2018 + seed % (9 - options.years)
        start, end = date(year, 1, 1), date(year + options.years, 1, 1)
        picks = picker(options.prices, seed, start, end, options.per_year)
        with tempfile.TemporaryDirectory() as folder:
            settings = {"holding_days": options.holding_days, "win_measure": options.win_measure}
            trials.append(trial(learn(Path(folder), options.prices, picks, end, **settings)))
    verdicts = [each.verdict for each in trials]
    print(
        f"weeks: {sum(len(each.biases) for each in trials)}, with an outcome bias: {alarm_rate(trials):.1%}"
    )
    print(f"naming long calls at a high RSI: {alarm_rate(trials, 'Long calls at an RSI of'):.1%}")
    print({verdict: verdicts.count(verdict) for verdict in ("helps", "hurts", "no evidence")})


if __name__ == "__main__":
    main()
