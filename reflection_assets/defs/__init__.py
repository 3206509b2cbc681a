"""The Dagster layer: thin, and the only importer of Dagster."""

from reflection_assets.defs.build import build_definitions
from reflection_assets.defs.component import ReflectionComponent

__all__ = ["ReflectionComponent", "build_definitions"]
