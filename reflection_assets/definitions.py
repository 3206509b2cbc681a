"""The Dagster entry point, for the home in REFLECTION_HOME or else the current folder."""

from reflection_assets.defs import build_definitions

defs = build_definitions(default_executor=True)
