"""What the linter reports, for every output format."""

from typing import NamedTuple


class Place(NamedTuple):
    path: str  # absolute
    line: int
    column: int
    width: int = 0
    note: str = ""


class Finding(NamedTuple):
    source: Place
    sink: Place
    code: str
    severity: str  # "error" changes within a conversation, "warning" between them
    message: str
    trace: tuple[Place, ...] = ()
