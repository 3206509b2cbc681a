"""The definitions that are declared in YAML."""
