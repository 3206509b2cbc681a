"""Prices, and what is measured from them."""
