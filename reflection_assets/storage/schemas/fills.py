"""The table of fills, from which a ledger's trades are made."""

from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.spec import COUNT, DATE, FLAG, INSTANT, NUMBER, TEXT, Column, TableSpec

# What a trade takes from the fill that opened it.
INHERITED = (
    *("ticker", "source", "account", "currency", "text", "conviction", "target", "stop"),
    *("regime", "prompt_version", "lessons_shown", "extra", "origin_file", "origin_row"),
)
FILLS = TableSpec(
    "fills",
    "One row per fill of an imported ledger, with what became of it.",
    ("origin_file", "origin_row"),
    (
        Column("date", DATE, "The fill's date at its exchange."),
        Column("time", INSTANT, "Its time, if known."),
        Column("side", TEXT, "Buy or Sell."),
        Column("size", NUMBER, "The units filled."),
        Column("price", NUMBER, "Their price."),
        Column("fees", NUMBER, "What this fill cost."),
        Column("fee_units", NUMBER, "The same in units, if it was paid in the coin itself."),
        Column("order_id", TEXT, "The order that it is a part of."),
        Column("trade_id", TEXT, "Its own id."),
        Column("position_before", NUMBER, "The position before it, if the file says. Negative if short."),
        Column("effect", TEXT, "`close` if the file says so; `reduce` if it shows a realised result."),
        *(column for column in DECISION_ENTRIES.columns if column.name in INHERITED),
        Column("repeat", COUNT, "How many equal fills stood before it in its file."),
        Column("removed", FLAG, "True if the trade that it opened was removed."),
        Column("status", TEXT, "trade, open or set aside."),
        Column("decision_id", TEXT, "The trade that it opened, or else the last that it closed."),
    ),
)
