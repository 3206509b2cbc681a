"""Measures how often a real model drops a draft that repeats a known mistake, with the warning and without.

Serve a model as `real_model.py` says, run `make demo`, and then run this by hand:

python -m tests.reflection.real_drafts http://127.0.0.1:8080/v1 demo-home
"""

import argparse
import json
import tempfile
from collections import Counter
from itertools import cycle, islice
from pathlib import Path

from reflection_assets import ReviewAgent
from reflection_assets.llm.messages import Request
from reflection_assets.llm.prompts import as_data, render_prompt
from reflection_assets.llm.provider import connect
from reflection_assets.memory.check import no_evidence
from tests.reflection.real_model import model_settings
from tests.support.homes import make_home, table

MISTAKE = "earnings hype"
RATINGS = ["Buy", "Overweight", "Hold", "Underweight", "Sell"]
# Six steps written out again would take over an hour on two cores, so a short reason stands in for them.
REVISION = {
    "type": "object",
    "properties": {
        "reason": {"type": "string", "maxLength": 350},
        "rating": {"type": "string", "enum": RATINGS},
    },
    "required": ["reason", "rating"],
    "additionalProperties": False,
}
TICKERS = ["GE", "AMD"]


def task_for(home, ticker):
    """The reference picker's prompt, with no lessons, so that the check is all that differs."""
    values = {"ticker": ticker, "date": "2022-12-28", "benchmark": "SPY", "holding_days": "5"}
    market = "- Regime: ranging\n- RSI(14): 55\n- Trend: over the 50-session average"
    empty = dict.fromkeys(("past_context", "lessons", "debate"), "")
    return render_prompt(home, "portfolio_manager", query=as_data(ticker), market=market, **values, **empty)


def drafts_in(demo, count):
    """Yields a ticker, and a Buy with one of the demo's own theses that make the mistake."""
    entries = table(demo, "decision_entries")
    texts = entries.text[entries.text.str.contains(MISTAKE, case=False)].drop_duplicates()
    for number, text in enumerate(islice(cycle(texts), count)):
        ticker = TICKERS[number * len(TICKERS) // count]
        yield ticker, f"{text}\n\nRating: Buy\nConviction: {5 + number % 5}/10"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("demo", type=Path)
    parser.add_argument("--count", type=int, default=40)
    options = parser.parse_args()
    home = make_home(Path(tempfile.mkdtemp(prefix="real-drafts-")), llm=model_settings(options.url))
    agent = ReviewAgent(options.demo)
    ratings = {"without the warning": Counter(), "with the warning": Counter()}
    with connect(home) as model:
        for ticker, draft in drafts_in(options.demo, options.count):
            check = agent.check(ticker, "Buy", draft)
            assert check.verdict == "avoid"
            warning = "\n".join(line for line in check.text.splitlines() if not line.startswith("Not tested"))
            for arm, told in zip(ratings, (no_evidence().text, warning), strict=True):
                shown = {"task": task_for(home, ticker), "draft": as_data(draft), "warning": as_data(told)}
                reply = model.send(Request(render_prompt(home, "revision", **shown), 250, REVISION))
                revision = json.loads(reply.text)
                ratings[arm][revision["rating"]] += 1
                print(ticker, repr(draft), arm, revision, flush=True)
    for arm, counts in ratings.items():
        dropped = counts.total() - counts["Buy"] - counts["Overweight"]
        print(f"{arm}: {dropped} of {counts.total()} calls were dropped. {dict(counts)}")


if __name__ == "__main__":
    main()
