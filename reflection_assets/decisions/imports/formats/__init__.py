"""Brokers' exports, each declared in a file under `brokers/`."""
