"""A differing line, cut short and safe to show."""

from pytest_prefixguard.prefix.difference import Difference

LINE_WIDTH = 100
CONTEXT = 40


def excerpt(line: str, start: int = 0) -> str:
    """Part of a line, with the characters that cannot be seen spelled out."""
    part = line[start : start + LINE_WIDTH]
    text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in part)
    if len(line) > start + LINE_WIDTH:
        text += "..."
    text = text.rstrip(" ").ljust(len(text), "·")
    return f"...{text}" if start else text


def both_sides(difference: Difference) -> tuple[str, str]:
    start = difference.column - CONTEXT if difference.column > LINE_WIDTH - CONTEXT else 0
    return excerpt(difference.before, start), excerpt(difference.after, start)
