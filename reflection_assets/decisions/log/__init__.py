"""The markdown decision log."""
