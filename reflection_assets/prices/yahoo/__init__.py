"""Prices from Yahoo."""
