"""A row that could not be read."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rejection:
    row: int | None  # None if the whole file is refused
    cause: str
    content: str
