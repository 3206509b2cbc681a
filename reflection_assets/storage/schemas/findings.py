"""The tables of findings."""

import pyarrow as pa

from reflection_assets.storage.schemas.decisions import DECISION_ID
from reflection_assets.storage.schemas.spec import (
    COUNT,
    DATE,
    INSTANT,
    NUMBER,
    TEXT,
    Column,
    TableSpec,
    list_of,
)

_ID = Column("finding_id", TEXT, "A short id such as `F-3f9a1c`. It stays while the finding's meaning holds.")
_CALLS = (
    Column("calls", COUNT, "Closed calls under its conditions."),
    Column("wins", COUNT, "Those that won."),
)
_OTHERS = Column("others_win_rate", NUMBER, "That of the other calls, in the same mix of pickers and sides.")
_COST = (
    Column("cost", NUMBER, "What its calls lost in all, with overdue open trades. Negative if they gained."),
    Column(
        "cost_unit",
        TEXT,
        "The commonest unit of its calls: a currency, or `alpha` or `return` for a sum of fractions.",
    ),
)
_RESULTS = (
    Column("mean_result", NUMBER, "The mean of its trades' returns after fees, or of its picks' alphas."),
    Column("others_mean_result", NUMBER, "That of the other calls, in the same mix of pickers and sides."),
    Column("cost_since", NUMBER, "What the `calls_since` lost, in `cost_unit`. Negative if they gained."),
)
_SINCE = (
    Column("calls_since", COUNT, "Closed calls that were made after it was found."),
    Column("wins_since", COUNT, "Those that won."),
)

FINDINGS = TableSpec(
    "findings",
    "One row per finding: conditions under which calls do worse or better, beyond chance.",
    ("finding_id",),
    (
        _ID,
        Column("kind", TEXT, "avoid or favour."),
        Column("side", TEXT, "long or short, if it speaks of one side only."),
        Column(
            "conditions", list_of(feature=TEXT, operator=TEXT, value=TEXT), "One or two, which must all hold."
        ),
        Column("text", TEXT, "The finding and its evidence, in words."),
        *_CALLS,
        Column("win_rate", NUMBER, "`wins` over `calls`."),
        _OTHERS,
        Column("p_value", NUMBER, "Corrected for the whole search, and for calls that overlap."),
        *_COST,
        Column("found_on", DATE, "The day of the close after which it was found."),
        *_SINCE,
        Column("retired_on", DATE, "Null while it stands. A retired finding keeps the figures of that day."),
        Column("retired_because", TEXT, "The reason."),
        *_RESULTS,
    ),
)

FINDING_EVENTS = TableSpec(
    "finding_events",
    "One row per finding and close, with its tallies after that close. `--as-of` reads this.",
    ("finding_id", "known_at"),
    (
        _ID,
        Column("known_at", INSTANT, "The close."),
        Column("rule", TEXT, "After a search, the rule and its standing, as JSON. Else null."),
        *_CALLS,
        _OTHERS,
        *_COST,
        *_SINCE,
        *_RESULTS,
        Column("counted", COUNT, "The calls that `cost` is of: those with a result in `cost_unit`."),
        Column("counted_since", COUNT, "The calls that `cost_since` is of."),
        Column("open_calls", COUNT, "The counted trades that were overdue on `marked_on`, and still open."),
        Column("open_cost", NUMBER, "Their part in `cost`, at full size and at their last closes by then."),
        Column("marked_on", DATE, "The day of the last search, or the last month's end if that is later."),
        Column("others_mean_gain", NUMBER, "What the other calls made each, in `cost_unit`."),
        Column("mean_win", NUMBER, "What a counted call with a gain made, on average."),
        Column("mean_loss", NUMBER, "What a counted call with a loss lost, on average."),
    ),
)

FINDING_CALLS = TableSpec(
    "finding_calls",
    "One row per closed call that fell under a standing finding when it was made.",
    ("decision_id",),
    (
        DECISION_ID,
        Column("finding_id", TEXT, "The finding. Of several, the oldest to avoid, or else the oldest."),
        Column("kind", TEXT, "avoid or favour: what `check` would have answered."),
        Column("subject", TEXT, "The calls that the finding spoke of then, in words."),
    ),
)

FINDING_SEARCHES = TableSpec(
    "finding_searches",
    "One row per search for findings.",
    ("known_at",),
    (
        Column("known_at", INSTANT, "The close that brought it about."),
        Column("calls", COUNT, "The long and short calls that had closed by then."),
        Column("rules_tested", COUNT, "The rules that had enough calls for a test."),
        Column(
            "set_aside", list_of(column=TEXT, reason=TEXT), "The columns that were not searched, and why."
        ),
        Column("withheld", pa.list_(TEXT), "The rules that open trades without a price left in doubt."),
    ),
)
