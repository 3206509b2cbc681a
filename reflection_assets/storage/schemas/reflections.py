"""The table of reflections."""

from reflection_assets.storage.schemas.decisions import DECISION_HEAD
from reflection_assets.storage.schemas.market import ALPHA_KNOWN_AT
from reflection_assets.storage.schemas.spec import COUNT, INSTANT, NUMBER, TEXT, Column, TableSpec

IMPORTED = "imported"  # the author of a reflection that arrived with its entry

REFLECTIONS = TableSpec(
    "reflections",
    "One row per resolved decision: a short reflection on how it turned out.",
    ("decision_id",),
    (
        *DECISION_HEAD,
        Column("text", TEXT, "The reflection, in two to four sentences."),
        Column("author", TEXT, "The model's name, `rules`, or `imported`."),
        Column("lesson", TEXT, "The model's one-sentence advice, if it was concrete."),
        Column("source_type", TEXT, "What the model says the thesis rested on."),
        Column("raw_return", NUMBER, "The return in the entry's tag."),
        Column("alpha", NUMBER, "The alpha in the entry's tag."),
        Column("holding_days", COUNT, "The days in the entry's tag."),
        Column("known_at", INSTANT, "When the outcome became known."),
        Column("reply_key", TEXT, "A hash of the facts the model was given. They are paid for once."),
        Column("prompt_hash", TEXT, "A hash of the prompt file used."),
        Column("input_tokens", COUNT, "Tokens sent."),
        Column("output_tokens", COUNT, "Tokens received."),
        Column("cost_usd", NUMBER, "What the reply cost."),
        ALPHA_KNOWN_AT,
    ),
)
