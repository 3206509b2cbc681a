"""Closes the learning loop of anyone who picks stocks."""
