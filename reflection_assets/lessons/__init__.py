"""The lesson memory: replay, ranking and the prompt section."""
