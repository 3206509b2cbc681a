"""Reflections by a model or by rule, and the past-context block."""
