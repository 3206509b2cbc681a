"""Keeps exported text from becoming a spreadsheet formula."""

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
# Matches the start of a guarded cell. Its group is the first character of the text.
GUARDED = "^'([=+\\-@\t\r'])"


def guard_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula.

    The apostrophe makes it show the rest as text. A real one is doubled, so that an import can undo the
    guard.
    """
    return f"'{text}" if text.startswith(FORMULA_STARTS) else text
