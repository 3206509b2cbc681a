"""The decision log, ratings and imports."""
