"""Reflections by Claude or by rule, and the past-context block."""
