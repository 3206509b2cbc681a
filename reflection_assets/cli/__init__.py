"""The `reflection-assets` command. It reads what the user typed, and presents what the API returns."""
