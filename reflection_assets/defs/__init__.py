"""The Dagster layer: thin, and the only importer of Dagster."""

from reflection_assets.defs.build import build_definitions

__all__ = ["build_definitions"]
