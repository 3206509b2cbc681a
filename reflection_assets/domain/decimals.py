"""Reads a number whose decimal mark is a point or a comma."""

from decimal import Decimal
from typing import Literal

Mark = Literal[".", ","]

_PLAIN = {".": str.maketrans("−", "-", ",' "), ",": str.maketrans("−,", "-.", ".' ")}


def read_decimal(typed: str, mark: Mark | None = None) -> Decimal:
    """Read a number with this decimal mark: `1.180,5` with the mark "," is 1180.5.

    Without a `mark`, digits are taken to be ungrouped, so a point or a comma is the decimal mark. The caller
    has checked the spelling.
    """
    mark = mark or ("," if "," in typed else ".")
    return Decimal(typed.translate(_PLAIN[mark]))
