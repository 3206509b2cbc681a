"""The table of what was sent."""

from reflection_assets.storage.schemas.spec import INSTANT, TEXT, Column, TableSpec

NOTICES = TableSpec(
    "notices",
    "One row per message that was delivered to one of the addresses in `notify.url_env`.",
    ("sent_at", "channel", "title"),
    (
        Column("sent_at", INSTANT, "When it was delivered."),
        Column("kind", TEXT, "report, finding, summary or failure."),
        Column("title", TEXT, "Its subject line."),
        Column("channel", TEXT, "The kind of service, and a hash that tells its addresses apart."),
    ),
)
