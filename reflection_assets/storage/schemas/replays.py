"""The table of replays."""

import pyarrow as pa

from reflection_assets.storage.schemas.spec import COUNT, DATE, FLAG, NUMBER, TEXT, Column, TableSpec

REPLAYS = TableSpec(
    "replays",
    "One row per finished replay: did the picker do better with memory, with another prompt, or than "
    "another picker?",
    ("replay_id",),
    (
        Column("replay_id", TEXT, "A short id such as `R-3f9a1c`."),
        Column("picker", TEXT, "Its name."),
        Column("prompt", TEXT, "The file that was tested against the current prompt. Null otherwise."),
        Column("tickers", pa.list_(TEXT), "Those that it was asked about."),
        Column("first_date", DATE, "The first date on which it was asked."),
        Column("last_date", DATE, "The last."),
        Column("every", COUNT, "Sessions from one date to the next."),
        Column("opportunities", COUNT, "Pairs of a ticker and a date, each put to both arms."),
        Column("unmeasured", COUNT, "Pairs that were left out of both, for lack of prices or a result."),
        Column(
            "calls_with",
            COUNT,
            "Long and short calls made with memory, with `prompt`, or by `picker` and not `against`.",
        ),
        Column("calls_without", COUNT, "Those made without."),
        Column("changed", COUNT, "Opportunities on which the arms took different sides, or one took none."),
        Column("unreadable", COUNT, "Answers of either arm with no rating. They score zero."),
        Column("score_with", NUMBER, "Mean alpha in the call's direction. A pass or a Hold scores zero."),
        Column("score_without", NUMBER, "The same for the other arm."),
        Column("difference", NUMBER, "`score_with` minus `score_without`."),
        Column("difference_low", NUMBER, "The lower end of its 95% interval. Null with too few weeks."),
        Column("difference_high", NUMBER, "The upper end."),
        Column("verdict", TEXT, "helps or hurts if the interval excludes zero, else no evidence."),
        Column("finding", TEXT, "The verdict in plain words."),
        Column(
            "against", TEXT, "The picker that `picker` was set against, both with memory. Null otherwise."
        ),
        Column("is_blend", FLAG, "True if the picker or the settings may have changed while it was stopped."),
    ),
)
