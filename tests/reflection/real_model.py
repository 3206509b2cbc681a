"""Measures how many of a real model's reflections pass the checks, and prints them to be read.

Run it by hand:

python -m tests.support.small_model smol.gguf HuggingFaceTB/SmolLM2-1.7B-Instruct
llama-server --model smol.gguf --temp 0 --parallel 4 --ctx-size 12288 --port 8080
python -m tests.reflection.real_model http://127.0.0.1:8080/v1 --seed 2
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import pandas as pd

from reflection_assets.decisions.step import update_decisions
from reflection_assets.pipeline.runs import run_core
from reflection_assets.storage.journal import Journal
from tests.support.homes import SHARED, make_home, table

TRADE = ["date", "ticker", "rating", "source", "text", "entry", "size", "exit_date", "exit_price"]


def model_settings(url):
    prices = {"input_usd_per_mtok": 0, "output_usd_per_mtok": 0}
    return {"provider": "openai", "base_url": url, "model": "smollm2", "max_concurrency": 4, **prices}


def real_decisions(folder, count, seed):
    """A fifth are TradingAgents' long theses.

    The rest are an LLM's calls on AAPL, and an LLM lab's trades.
    """
    agents = pd.read_csv(SHARED / "picks/tradingagents_runs.csv")
    agents = agents[[(SHARED / f"prices/us/{ticker}.csv").exists() for ticker in agents.ticker]]
    agents = agents.rename(columns={"trade_date": "date", "raw_decision": "text", "run": "source"})
    apple = pd.read_csv(SHARED / "picks/aapl_llm_three_prompts.csv").rename(columns={"reasoning": "text"})
    apple = apple.assign(
        ticker="AAPL", rating=apple.predicted_direction.map({0: "Sell", 1: "Buy"}), source=apple.variant
    )
    last_days = [pd.read_csv(SHARED / f"prices/us/{ticker}.csv").iloc[-8, 0] for ticker in ("AAPL", "SPY")]
    apple = apple[apple.date < min(last_days)]
    update_decisions(make_home(folder / "lab"), [SHARED / "trades/llm_lab_fills.csv"])
    lab = table(folder / "lab", "decision_entries").query("exit_price.notna() and text != ''")
    shares = ((agents, 0.2), (apple, 0.4), (lab, 0.4))
    return pd.concat(
        rows.reindex(columns=TRADE).sample(round(count * share), random_state=seed) for rows, share in shares
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--count", type=int, default=40)
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="real-model-"))
    real_decisions(folder, options.count, options.seed).to_csv(folder / "decisions.csv", index=False)
    prices = {"source": str(SHARED / "prices/us")}
    home = make_home(folder / "home", llm=model_settings(options.url), prices=prices)
    run_core(home, [folder / "decisions.csv"])

    tries = defaultdict(list)
    for path in sorted(home.journals.glob("replies/*.jsonl")):
        for record in Journal(path).read():
            tries[record["decision_id"]].append(record)
    results = table(home.root, "realized_returns").set_index("decision_id")
    for decision_id, own in tries.items():
        result = results.loc[decision_id]
        print(
            f"\n{decision_id}: {result.rating}, won {result.won}, return {result.raw_return:+.1%}, "
            f"alpha {result.alpha:+.1%}"
        )
        for one in own:
            print("  refused:", one["failure"]) if "failure" in one else print(
                f"  {one['text']}\n  lesson: {one['lesson']}"
            )
    passed = [own for own in tries.values() if "failure" not in own[-1]]
    print(f"\n{len(passed)} of {len(tries)} passed, {sum(len(own) == 1 for own in passed)} at the first try.")
    print(f"{sum(bool(own[-1]['lesson']) for own in passed)} have a lesson. The home is {home.root}.")
    print(Counter(one["failure"][:45] for own in tries.values() for one in own if "failure" in one))


if __name__ == "__main__":
    main()
