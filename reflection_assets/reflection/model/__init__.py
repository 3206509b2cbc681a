"""Reflections that a language model writes."""
