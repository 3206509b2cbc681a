"""Prices from a folder of files, or from one long or wide file."""
