"""The team's own assets that a home reads: its lineage, and when they were last materialized."""

import dagster as dg

from reflection_assets.config.settings import Settings
from reflection_assets.pipeline.steps import DECISIONS, PRICES
from reflection_assets.runner import Step


def upstream_assets(settings: Settings, step: Step | None = None) -> list[str]:
    """Return the keys that the settings name for one step, or for any, each as `fund/ratings`."""
    of_inputs = [one.asset for one in settings.inputs.values()] if step in (None, DECISIONS) else []
    of_prices = [settings.prices.asset] if step in (None, PRICES) else []
    return sorted(set(filter(None, [*of_inputs, *of_prices])))


def last_materialization(instance: dg.DagsterInstance, asset: str) -> str | None:
    """Return a text that changes with each materialization of an asset, or None if it has had none."""
    records = instance.fetch_materializations(dg.AssetKey.from_user_string(asset), limit=1).records
    return f"{records[0].run_id} {records[0].storage_id}" if records else None
