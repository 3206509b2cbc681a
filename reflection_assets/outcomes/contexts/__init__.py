"""The market as it was known when each decision was made."""
