"""Stores decisions: those in the log, imported picks and trades, and the trades that ledgers make."""
