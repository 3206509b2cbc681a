"""Measures how often a coin flipper gets a habit or a rule, and how often a planted habit is named.

python -m tests.diagnosis.error_rates PRICES_FOLDER --seeds 100 --first-seed 1000
"""

import argparse
import logging
import tempfile
from pathlib import Path

from tests.diagnosis.traders import COIN_FLIPPERS, HABITS, named


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prices", type=Path)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=1000)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    trials = {name: (None, kind) for name, kind in COIN_FLIPPERS.items()} | {
        name: (name, {}) for name in HABITS
    }
    for name, (habit, kind) in trials.items():
        with tempfile.TemporaryDirectory() as folder:
            found = named(Path(folder), options.prices.resolve(), seeds, habit, **kind)
        if habit:
            print(f"{name}: named in {sum(habit in one for one in found)} of {len(found)}", flush=True)
        else:
            habits, rules = (
                sum(bool(one & {*HABITS}) for one in found),
                sum(bool(one - {*HABITS}) for one in found),
            )
            which = sorted(name for one in found for name in one)
            print(f"{name}: a habit in {habits} and a rule in {rules} of {len(found)} {which}", flush=True)


if __name__ == "__main__":
    main()
