"""Ledgers of fills, and the trades that they make."""
