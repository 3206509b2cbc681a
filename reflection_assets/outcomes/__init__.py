"""Measures from prices each decision's return, and the market in which it was made.

Nothing here imports Polars, so that a run with nothing to do stays quick.
"""
