"""Parquet tables, journals and locks: everything that must survive a crash."""
