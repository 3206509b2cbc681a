"""Measures reflection-assets beside its baselines. Run it with `make benchmark`."""
