"""A position in a file."""

from typing import NamedTuple


class Place(NamedTuple):
    path: str  # absolute
    line: int
    column: int
    width: int = 0
    note: str = ""
