"""Reads tables of picks, named or dropped in the inbox."""
