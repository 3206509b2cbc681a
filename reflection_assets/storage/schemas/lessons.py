"""The tables of the lesson memory."""

from reflection_assets.storage.schemas.spec import COUNT, DATE, FLAG, INSTANT, NUMBER, TEXT, Column, TableSpec

_LESSON_ID = Column("lesson_id", TEXT, "A short id such as `L-3f9a1c`, the same in every home.")
_STANDING = (
    Column("confidence", NUMBER, "A ranking weight from 0.1 to 1, not a probability."),
    Column("helpful", COUNT, "Calls under its conditions that bore it out."),
    Column("harmful", COUNT, "Calls under its conditions that went against it."),
    Column("active", FLAG, "False if retired. A retired lesson keeps its evidence and can return."),
)

LESSONS = TableSpec(
    "lessons",
    "One row per lesson: a side, market conditions, and what happened to such calls.",
    ("lesson_id",),
    (
        _LESSON_ID,
        Column("text", TEXT, "The lesson."),
        Column("side", TEXT, "long, short, or hold."),
        Column("conditions", TEXT, "The market it speaks of."),
        Column(
            "lesson_type", TEXT, "positive (from a win), negative (from a loss) or unknown (from a Hold)."
        ),
        Column("source_type", TEXT, "factual, subjective or mixed: what the theses rested on."),
        Column("source_regime", TEXT, "trending, ranging, volatile or unknown."),
        *_STANDING,
        Column("first_seen", DATE, "The exit date of the call that taught it."),
        Column("proven", FLAG, "True if it rests on a finding. Only then does a prompt get it as an order."),
    ),
)

LESSON_EVENTS = TableSpec(
    "lesson_events",
    "One row per lesson and market close that changed it, with its standing after that close.",
    ("lesson_id", "known_at"),
    (
        _LESSON_ID,
        Column("date", DATE, "The `exit_date` of the decisions behind the change."),
        Column("known_at", INSTANT, "Their `known_at`: join on it to find them."),
        Column("change", TEXT, "learned, returned, retired or updated."),
        Column("raised", COUNT, "Matched calls that each multiplied the confidence by 1.05."),
        Column("lowered", COUNT, "Matched calls that each multiplied it by 0.95."),
        *_STANDING,
        Column("advice", TEXT, "The model's advice, on the close that first gave the lesson any."),
    ),
)
