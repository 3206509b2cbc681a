"""Price sources, and the table that they fill."""
