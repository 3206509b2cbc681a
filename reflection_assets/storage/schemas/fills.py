"""The table of fills, from which a ledger's trades are made."""

from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.spec import DATE, FLAG, INSTANT, NUMBER, TEXT, Column, TableSpec

# What a trade takes from the fill that opened it.
INHERITED = (
    *("ticker", "source", "account", "currency", "text", "conviction", "target", "stop"),
    *("regime", "prompt_version", "lessons_shown", "extra", "origin_file", "origin_row"),
    *("instrument", "multiplier", "origin_format", "input_id"),
)
FILLS = TableSpec(
    "fills",
    "One row per fill of an imported ledger, with what became of it.",
    ("origin_file", "origin_row"),
    (
        Column("date", DATE, "The fill's date at its exchange."),
        Column("time", INSTANT, "Its time, if known."),
        Column("side", TEXT, "Buy or Sell. Null for an expiry, which closes whichever side is held."),
        Column("size", NUMBER, "The units filled."),
        Column("price", NUMBER, "Their price."),
        Column("fees", NUMBER, "What this fill cost."),
        Column("fee_units", NUMBER, "The same in units, if it was paid in the coin itself."),
        Column("order_id", TEXT, "The order that it is a part of."),
        Column("trade_id", TEXT, "Its own id."),
        Column("position_before", NUMBER, "The position before it, if the file says. Negative if short."),
        Column("effect", TEXT, "What it does to the position, if the file says: see the page on trades."),
        *(column for column in DECISION_ENTRIES.columns if column.name in INHERITED),
        Column("value", NUMBER, "What it was worth before fees, if that agrees with the file's own cash."),
        Column("stated_pnl", NUMBER, "The profit that the file says it realised."),
        Column("held_back", TEXT, "Why its trades get no result, if the row itself leaves that in doubt."),
        Column("shorts", TEXT, "When a sale from flat opens a short: see the page on trades."),
        Column("is_partial", FLAG, "True if it is an order that was still filling."),
        Column("closes", TEXT, "The trade that it closes first, because you closed that one by hand."),
        Column("trade_key", TEXT, "The key of the trade that it opened, which it keeps from then on."),
        Column("removed", FLAG, "True if the trade that it opened was removed."),
        Column("status", TEXT, "trade, open, set aside, or adjustment for a split or a cancellation."),
        Column("decision_id", TEXT, "The trade that it opened, or else the last that it closed."),
        Column(
            "part_share", NUMBER, "If it closed only a part of that trade, that part's share of its size."
        ),
        Column("part_return", NUMBER, "Its price over that trade's entry, less 1, if it closed only a part."),
    ),
    is_only_copy=True,
)
_SET_BY_THE_HOME = (
    *("origin_file", "origin_row", "removed", "status", "decision_id", "closes", "input_id"),
    *("part_share", "part_return"),
)
BACKUP_COLUMNS = [name for name in FILLS.schema.names if name not in _SET_BY_THE_HOME]
