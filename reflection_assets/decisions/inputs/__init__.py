"""Inputs that are followed: a query, a function or a file whose rows each run mirrors."""
