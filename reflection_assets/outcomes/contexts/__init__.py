"""Describes each decision's *context*: the market as it was known when the decision was made."""
