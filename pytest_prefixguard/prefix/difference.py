"""Where two prefixes first differ."""

import re
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass

from pytest_prefixguard.prefix.block import CONTENT, Block, Section, encode
from pytest_prefixguard.prefix.cause import Cause
from pytest_prefixguard.prefix.model import Prefix, line_at

_UP_TO_NEXT_TEXT = re.compile(r"\n\s*[^\n]*")


@dataclass(frozen=True)
class Difference:
    """Plain data: `Difference(**dataclasses.asdict(difference))` survives JSON."""

    cause: Cause
    block: str
    """The block's label, such as `system[0]`."""
    kind: str
    """`changed`, `added`, `removed`, `reordered` (blocks), `key-order`, `role` or `boundary`."""
    line: int
    """From 1. In a JSON block, the line within the value at `json_path`."""
    column: int
    """The index of the first differing character in `before` and `after`."""
    offset: int
    """Bytes from the start of the block."""
    before: str
    after: str
    json_path: str | None


def first_difference(a: Prefix, b: Prefix, *, extends: bool = False) -> Difference | None:
    """Where `b` first departs from `a`. With `extends`, blocks appended to `a` are no change."""
    index = shared_blocks(a, b)
    old, new = (side.blocks[index] if index < len(side.blocks) else None for side in (a, b))
    if old is None and (extends or new is None):
        return None
    return _describe(a, b, *_align(b, old, new))


def shared_blocks(a: Prefix, b: Prefix) -> int:
    """How many blocks the two begin with that are the same to a cache."""
    for index, (old, new) in enumerate(zip(a.blocks, b.blocks, strict=False)):
        if old is not new and old.identity != new.identity:
            return index
    return min(len(a.blocks), len(b.blocks))


def _align(b: Prefix, old: Block | None, new: Block | None) -> tuple[Block | None, Block | None]:
    """Of two blocks that are not versions of each other, keep the one that the other side lacks."""
    if old is None or new is None:
        return old, new
    if old.section != new.section:
        return (old, None) if old.section < new.section else (None, new)
    if old.section not in CONTENT and old.label != new.label:
        still_set = any(block.label == old.label for block in b.blocks)
        return (None, new) if still_set else (old, None)
    return old, new


def _describe(a: Prefix, b: Prefix, old: Block | None, new: Block | None) -> Difference:
    block = old or new
    assert block is not None
    before, after = old.text if old else "", new.text if new else ""
    offset = len(encode(before[: shared_length(before, after)]))
    kind, json_path = "added" if old is None else "removed", None
    if old and new:
        kind = "changed"
        if before == after and old.role != new.role:
            kind, before, after = "role", f"role: {old.role}", f"role: {new.role}"
        elif before == after:
            kind = "boundary"
        elif old.is_json and new.is_json:
            from pytest_prefixguard.prefix.json_change import first_json_change

            if change := first_json_change(before, after):
                json_path, kind, before, after = change
        if _contents(a, block.section) == _contents(b, block.section) and old.text != new.text:
            kind = "reordered"
    at = shared_length(before, after)
    line, column, before_line = line_at(before, at)
    after_line = line_at(after, at)[2]
    if before != after and (before_line == after_line or not (before_line and after_line)):
        # A line ends here, and alone the two would look the same, or show nothing.
        before_line += _next_line(before, at)
        after_line += _next_line(after, at)
    return Difference(
        cause=block.section.cause,
        block=block.label,
        kind=kind,
        line=line,
        column=column,
        offset=offset,
        before=before_line,
        after=after_line,
        json_path=json_path,
    )


def _next_line(text: str, at: int) -> str:
    """From a line's end up to the end of the next line that has any text."""
    found = _UP_TO_NEXT_TEXT.match(text, at)
    return found[0] if found else ""


def shared_length(a: str, b: str) -> int:
    """Return the length of the common start. Bisecting leaves the comparisons to C, for speed."""
    ends = range(1, min(len(a), len(b)) + 1)
    return bisect_left(ends, True, key=lambda end: a[:end] != b[:end])


def _contents(prefix: Prefix, section: Section) -> Counter[str]:
    return Counter(block.text for block in prefix.blocks if block.section == section)
