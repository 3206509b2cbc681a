"""The table that says where the money went."""

import pyarrow as pa

from reflection_assets.storage.schemas.spec import COUNT, FLAG, NUMBER, TEXT, Column, TableSpec, list_of

DIAGNOSES = TableSpec(
    "diagnoses",
    "One row per picker and point: where the money went, proven habits, and what a rule would change.",
    ("source", "account", "name"),
    (
        Column(
            "source", TEXT, "The picker's source, which may be empty. Null in the rows for the whole home."
        ),
        Column("account", TEXT, "The picker's account, likewise."),
        Column("name", TEXT, "The point, such as `payoff` or `holds_losers`."),
        Column("kind", TEXT, "fact, habit or what_if."),
        Column("shown", FLAG, "Whether it is worth telling. A habit is then proven, and a what-if helps."),
        Column("calls", COUNT, "The calls that `amount` is of."),
        Column(
            "amount", NUMBER, "What those calls made or, for a what-if, the difference. Negative for a loss."
        ),
        Column("unit", TEXT, "A currency, or `alpha` or `return` for a sum of fractions."),
        Column("text", TEXT, "The point in words: its `headline`, and then its `detail`."),
        Column("headline", TEXT, "The first sentence, without its full stop."),
        Column("detail", TEXT, "The other sentences."),
        Column("cost", NUMBER, "The loss that it names, if any. A picker's rows are sorted by this."),
        Column("warns", FLAG, "Whether it is a warning. The summary of a run gives the costliest few."),
        Column("low", NUMBER, "The lower end of a what-if's 95% interval. Null with too few calls or weeks."),
        Column("high", NUMBER, "The upper end."),
        Column("verdict", TEXT, "For a what-if: helps, hurts or no evidence."),
        Column("p_value", NUMBER, "Corrected for the number of habits, or of what-ifs."),
        Column("lacks", TEXT, "What the point needs, if it could not be computed."),
        Column(
            "figures", list_of(name=TEXT, value=NUMBER), "Its other numbers. The bridge's add up to `amount`."
        ),
        Column("decision_ids", pa.list_(TEXT), "The calls behind it if it is not about all, 2,000 at most."),
    ),
    shown_first=("text", "name", "kind", "shown", "amount", "unit"),
)
