"""Writes docs/tables.md from the schemas: python -m tests.support.manual"""

import re

from reflection_assets.decisions.imports.formats.catalog import shipped_formats
from reflection_assets.storage.schemas import (
    decisions,
    diagnoses,
    fills,
    findings,
    leaderboards,
    lessons,
    market,
    reflections,
    replays,
    review,
)
from reflection_assets.storage.schemas.spec import TableSpec
from tests.support.homes import ROOT

TABLES = {
    value.name: value
    for module in (
        decisions,
        fills,
        market,
        reflections,
        findings,
        lessons,
        diagnoses,
        review,
        leaderboards,
        replays,
    )
    for value in vars(module).values()
    if isinstance(value, TableSpec)
}.values()
PAGE = ROOT / "docs" / "tables.md"
FORMATS = ROOT / "docs" / "formats.md"
INTRODUCTION = """\
# Tables

Each is a folder under `data/warehouse/`, and `pandas.read_parquet(folder)` gives it whole. Returns are
fractions at full precision, and timestamps are in UTC. Each is a Dagster asset.

For each of `returns.extra_horizons`, `realized_returns` also has three columns such as `return_21d`,
`alpha_21d` and `benchmark_return_21d`. They are null until that window has closed.
"""


def tables_page():
    sections = [
        f"\n## {spec.name}\n\n{spec.doc}\n\n| Column | Type | Holds |\n|---|---|---|\n"
        + "".join(f"| `{column.name}` | {column.type_name} | {column.doc} |\n" for column in spec.columns)
        for spec in TABLES
    ]
    return INTRODUCTION + "".join(sections)


def formats_page():
    """The page as it is, with its table made from the formats' own files."""
    rows = [
        f"| {one.name} | {one.exported} | `{key}` | {one.sample} |\n"
        for key, one in sorted(shipped_formats().items(), key=lambda entry: entry[1].name.casefold())
    ]
    table = "| Export | Where to find it | Key | Sample |\n|---|---|---|---|\n" + "".join(rows)
    return re.sub(
        r"(?s)(?<=<!-- formats -->\n).*(?=<!-- end -->)", f"\n{table}\n", FORMATS.read_text("utf-8")
    )


if __name__ == "__main__":
    FORMATS.write_text(formats_page(), "utf-8")
    PAGE.write_text(tables_page(), "utf-8")
