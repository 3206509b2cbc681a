"""The search for rules that stand out from chance, and the guards against false ones."""
