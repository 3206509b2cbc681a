"""The decision log, and imports of picks."""
