"""The Dagster layer: thin, and the only importer of Dagster."""
