"""A row that could not be read."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rejection:
    """A row that was kept aside: where it is, why, and what it held."""

    row: int | None  # None if the whole file is refused
    cause: str
    content: str
