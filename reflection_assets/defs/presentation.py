"""How a table presents itself in the UI: its description, columns, counts and preview."""

import os
import textwrap
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

import dagster as dg

from reflection_assets.defs.naming import Naming
from reflection_assets.home import Home
from reflection_assets.pipeline.preview import preview_rows
from reflection_assets.pipeline.steps import steps_before
from reflection_assets.reports.jinja import markdown_text
from reflection_assets.reports.site.inputs import SITE_ADDRESS_VARIABLE, index_page
from reflection_assets.runner import Step
from reflection_assets.storage.schemas.findings import FINDINGS
from reflection_assets.storage.schemas.leaderboards import SITE
from reflection_assets.storage.schemas.market import REALIZED_RETURNS, realized_returns_with
from reflection_assets.storage.schemas.spec import TableSpec
from reflection_assets.storage.stamps import fingerprint
from reflection_assets.storage.tables import Summary

_PREVIEW_CHARS = 160
_LINE_CHARS = 50
_FINDINGS_SHOWN = 10
# The schedule materializes every asset each week, so one that is older has missed a run.
FRESHNESS = dg.FreshnessPolicy.time_window(
    fail_window=timedelta(days=8), warn_window=timedelta(days=7, hours=6)
)


def asset_spec(naming: Naming, step: Step, table: TableSpec, upstream: Sequence[str] = ()) -> dg.AssetSpec:
    """Describe one of a step's tables, and place it in the graph, after the team's `upstream` assets."""
    switch = f" Turned on by `review_agent.{step.weekly_switch}`." if step.weekly_switch else ""
    return dg.AssetSpec(
        naming.key(table.name),
        deps=[*map(naming.key, steps_before(step)), *map(dg.AssetKey.from_user_string, upstream)],
        freshness_policy=FRESHNESS,
        description=table.doc + switch + (_way_to_site() if table is SITE else ""),
        group_name=naming.of(step.group.value),
        code_version=str(step.version),
        kinds={"parquet"},
        metadata={
            "dagster/column_schema": _schema(table),
            "reads": ", ".join(read.name for read in step.reads),
        },
    )


def data_version(home: Home, table: TableSpec) -> dg.DataVersion:
    """Return a hash of the table's content, by which Dagster tells whether later assets are out of date."""
    return dg.DataVersion(fingerprint(home.warehouse.table(table).versions()))


def _way_to_site() -> str:
    """Return a sentence that links to the site, or that says how to open it."""
    address = os.environ.get(SITE_ADDRESS_VARIABLE)
    return f"\n\n**[Open the site]({address})**" if address else " `reflection-assets site` opens it."


def _schema(spec: TableSpec) -> dg.TableSchema:
    """Return a table's columns as the UI shows them."""
    columns = [dg.TableColumn(column.name, column.type_name, column.doc) for column in spec.columns]
    return dg.TableSchema(columns)


def described(home: Home, step: Step, spec: TableSpec, summary: Summary) -> dict[str, Any]:
    """Return a table's metadata: its row count, a preview, and for a step's first table the step's counts."""
    table = home.warehouse.table(spec)
    counts = summary if spec is step.writes[0] else {}
    metadata = {name: value for name, value in counts.items() if value not in (None, "") and name != "rows"}
    metadata["dagster/row_count"] = table.row_count()
    if spec is FINDINGS:
        metadata |= _findings_preview(home)
    elif not step.weekly_switch and (rows := preview_rows(home, spec)):  # a week shows its own report
        metadata["preview"] = as_table(rows)
    if spec is REALIZED_RETURNS:  # its columns follow the settings
        with_horizons = realized_returns_with(home.settings.returns.extra_horizons)
        metadata["dagster/column_schema"] = _schema(with_horizons)
    return metadata | {"path": dg.MetadataValue.path(home.place_of(table.folder))}


def _findings_preview(home: Home) -> dict[str, Any]:
    """Return the findings that stand in their own sentences, and the way to the site."""
    rows = home.warehouse.table(FINDINGS).read(["finding_id", "text", "retired_on"]).to_pylist()
    standing = [row for row in rows if not row["retired_on"]]
    lines = [f"- **{row['finding_id']}** {markdown_text(row['text'])}" for row in standing[:_FINDINGS_SHOWN]]
    more = f"\n\nThe site lists all {len(standing)}." if standing[_FINDINGS_SHOWN:] else ""
    address = os.environ.get(SITE_ADDRESS_VARIABLE)
    site = (
        dg.MetadataValue.url(address) if address else dg.MetadataValue.path(home.place_of(index_page(home)))
    )
    return {"preview": dg.MetadataValue.md(("\n".join(lines) or "No finding stands.") + more), "site": site}


def described_week(home: Home, row: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Return one week's report, files and figures as metadata. The UI charts each figure by week."""
    report, page, diff = (folder / f"{row['week_start']}.{suffix}" for suffix in ("md", "html", "diff"))
    metadata: dict[str, Any] = {}
    if report.exists():
        metadata["report"] = dg.MetadataValue.md(report.read_text("utf-8", "replace"))
    else:
        metadata["note"] = f"The week of {row['week_start']} has no report, since it held nothing to grade."
    for name, path in (("page", page), ("diff", diff)):
        if path.exists():
            metadata[name] = dg.MetadataValue.path(home.place_of(path))
    return metadata | {name: round(value, 6) for name, value in row.items() if isinstance(value, int | float)}


def as_table(rows: list[dict[str, Any]]) -> dg.TableMetadataValue:
    """Return the rows as a table, and not as markdown, so that a thesis stays text."""
    schema = dg.TableSchema([dg.TableColumn(name) for name in (rows[0] if rows else ())])
    records = [dg.TableRecord({name: _cell(value) for name, value in row.items()}) for row in rows]
    return dg.MetadataValue.table(records, schema)


def _cell(value: Any) -> str:
    """Return a value as a short text that keeps a preview readable."""
    if value is None:
        return ""
    text = f"{value:.6g}" if isinstance(value, float) else " ".join(str(value).split())
    if len(text) <= _LINE_CHARS // 2:
        return text
    # The UI wraps a wide table's cells at every space, which would leave one word to a line.
    lines = textwrap.wrap(text[:_PREVIEW_CHARS], _LINE_CHARS, break_long_words=False, break_on_hyphens=False)
    shown = " ".join(line.replace(" ", "\N{NO-BREAK SPACE}") for line in lines)
    return f"{shown}…" if len(text) > _PREVIEW_CHARS else shown
