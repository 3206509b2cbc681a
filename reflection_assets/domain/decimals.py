"""Reads a number whose decimal mark is a point or a comma."""

from decimal import Decimal
from typing import Literal

Mark = Literal[".", ","]

_PLAIN = {".": str.maketrans("−", "-", ",' "), ",": str.maketrans("−,", "-.", ".' ")}


def read_decimal(typed: str, mark: Mark | None = None) -> Decimal:
    """`1.180,5` with the mark "," as 1180.5. Without a `mark`, nothing groups digits, so either one is it.

    The caller has checked the spelling.
    """
    mark = mark or ("," if "," in typed else ".")
    return Decimal(typed.translate(_PLAIN[mark]))
