"""The table of calls, and the statistics that are computed from it."""
