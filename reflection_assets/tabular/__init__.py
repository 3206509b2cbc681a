"""Reads files as people and spreadsheets save them."""
