"""A function's parameters, read from its header without parsing it."""

import re
from typing import NamedTuple

from pytest_prefixguard.lint.syntax.lexer import Span, separators

_PARAMETER = re.compile(r"\s*(\*{0,2})\s*(\w*)")


class Parameter(NamedTuple):
    name: str
    star: str  # "", "*" or "**"
    position: int | None
    offset: int
    annotation: Span | None
    default: Span | None


class Signature(NamedTuple):
    parameters: dict[str, Parameter]
    returns: Span | None


def signature(masked: str, start: int, stop: int) -> Signature:
    """Of the header that ends at `stop`, and whose name ends at `start`."""
    if masked.startswith("[", start):
        start = masked.find("(", max(separators(masked, start + 1, stop), default=start))
    start += 1
    parameters: dict[str, Parameter] = {}
    marks: dict[str, int] = {}
    positional = True
    for end in separators(masked, start, stop):
        if masked[end] in ":=":
            marks.setdefault(masked[end], end)
            continue
        head = _PARAMETER.match(masked, start)
        assert head
        positional = positional and not head[1]
        if head[2]:
            parameters[head[2]] = Parameter(
                head[2],
                head[1],
                len(parameters) if positional else None,
                head.start(2),
                (marks[":"] + 1, marks.get("=", end)) if ":" in marks else None,
                (marks["="] + 1, end) if "=" in marks else None,
            )
        start, marks = end + 1, {}
    arrow = masked.find("->", start, stop)
    return Signature(parameters, (arrow + 2, stop - 1) if arrow >= 0 else None)
