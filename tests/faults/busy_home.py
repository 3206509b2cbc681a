"""A small home in which a run has every kind of work to do."""

from reflection_assets import DecisionLog
from tests.support.commands import drop, entry, pick, rising_home, write_log
from tests.support.homes import EVERY_SWITCH

NOTE = "# Our picks\n\n"
REFLECTED = 5  # by the model


def busy_home(root):
    home = rising_home(
        root,
        "2024-03-19",
        review_agent=EVERY_SWITCH,
        llm={"max_concurrency": 2},
        decision_log={"max_entries": 3},
    )
    write_log(home, NOTE + entry("2024-03-07 | AAPL | Buy | +1.9% | +0.9% | 1d", reflection="Theirs."))
    log = DecisionLog(home)
    for day, rating in (("04", "Buy"), ("05", "Sell"), ("06", "Hold"), ("18", "Buy")):
        log.store_decision("NVDA", f"2024-03-{day}", f"Rating: {rating}\nConviction: 8/10")
    rows = [pick("AAPL", text="Cheap."), pick("AAPL", "Sell", source="Ann", text="Dear.")]
    drop(home, "picks.csv", [*rows, pick("AAPL", date="2024-03-05"), pick("ACME"), pick(date="soon")])
    return home
