"""Keeps exported text from becoming a spreadsheet formula."""

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
# Matches the start of a guarded cell. Its group is the first character of the text.
GUARDED = "^'([=+\\-@\t\r'])"


def guard_formula(text: str) -> str:
    """An apostrophe makes a spreadsheet show the rest as text. A real one is doubled, to be undone."""
    return f"'{text}" if text.startswith(FORMULA_STARTS) else text
