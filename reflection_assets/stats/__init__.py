"""Intervals and tests for calls that are not independent.

Calls that are open at the same time share one market. So errors are summed within *blocks* of weeks that are
no shorter than the holding period, and neighbouring blocks, which still overlap, may move together.
"""
