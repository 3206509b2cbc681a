"""A reflection on each resolved decision, written by a model or by rule, and copied into the log."""
