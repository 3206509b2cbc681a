"""The tables of what was decided."""

import pyarrow as pa

from reflection_assets.storage.schemas.spec import (
    COUNT,
    DATE,
    FLAG,
    INSTANT,
    NUMBER,
    TEXT,
    Column,
    TableSpec,
)

DECISION_ID = Column("decision_id", TEXT, "The key: `date:ticker`, then `:source` if there is one.")
DECISION_DATE = Column("date", DATE, "The decision's date at its exchange.")
TICKER = Column("ticker", TEXT, "The ticker, in Yahoo's spelling.")
SOURCE = Column("source", TEXT, "The analyst, firm or model. Empty by default.")
RATING = Column("rating", TEXT, "Buy, Overweight, Hold, Underweight, Sell, or REVIEW if unreadable.")
DECISION_HEAD = (DECISION_ID, DECISION_DATE, TICKER, SOURCE, RATING)

DECISION_ENTRIES = TableSpec(
    "decision_entries",
    "One row per decision, from the log, the inbox or an imported file.",
    ("decision_id",),
    (
        *DECISION_HEAD,
        Column("conviction", NUMBER, "From 0 to 1."),
        Column("text", TEXT, "The thesis, whole. Empty if there is none."),
        Column("rating_as_typed", TEXT, "The rating in the source's own words."),
        Column("time", INSTANT, "When it was decided, if known."),
        Column("account", TEXT, "The account it was meant for."),
        Column("entry", NUMBER, "The entry as quoted. With `exit_date` and `exit_price`, the real fill."),
        Column("target", NUMBER, "The target as quoted."),
        Column("stop", NUMBER, "The stop as quoted."),
        Column("holding_days", COUNT, "Its own holding period in sessions, if it has one."),
        Column("exit_date", DATE, "Its real exit date, if it has one."),
        Column("exit_price", NUMBER, "Its real exit fill."),
        Column("regime", TEXT, "A regime supplied by the user, which wins over the measured one."),
        Column("prompt_version", TEXT, "The version of the prompt that made it."),
        Column("lessons_shown", pa.list_(TEXT), "Ids of the lessons its prompt held. Null if not recorded."),
        Column("extra", TEXT, "The file's other columns, as a JSON object."),
        Column("logged_return", NUMBER, "The return in the tag of an entry that arrived resolved."),
        Column("logged_alpha", NUMBER, "The alpha in that tag."),
        Column("logged_days", COUNT, "The days in that tag. Not null if the entry arrived resolved."),
        Column("logged_resolved_on", DATE, "That tag's seventh field, if it has one."),
        Column("logged_reflection", TEXT, "The reflection it arrived with."),
        Column("origin_file", TEXT, "The file it came from."),
        Column("origin_row", COUNT, "Its row or line there, counted from 1."),
    ),
)

REJECTED_ROWS = TableSpec(
    "rejected_rows",
    "One row per input row that was kept aside, with the cause.",
    ("file", "row", "cause", "content"),
    (
        Column("file", TEXT, "The file it came from."),
        Column("row", COUNT, "Its row or line there. Null if the whole file was refused."),
        Column("cause", TEXT, "Why it was kept aside, and what to do."),
        Column("content", TEXT, "The row as it was read."),
        Column("decision_id", TEXT, "The stored decision that it conflicts with, if any."),
        Column("open", FLAG, "False once its file was read again without this fault, or it was settled."),
    ),
)
