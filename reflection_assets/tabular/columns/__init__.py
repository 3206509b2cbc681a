"""Reads a column's cells as dates, numbers or tickers."""
