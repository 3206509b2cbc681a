"""A fund's own Dagster project."""
