"""One unit of a prompt: a tool, a system block, a part of a message, or a keyed parameter."""

import re
from enum import IntEnum
from typing import NamedTuple

from pytest_prefixguard.prefix.cause import Cause

BYTES_PER_TOKEN = 4
_MOST_REMEMBERED = 10_000
TOKENS_PER_IMAGE = 1500  # a screenshot; providers count its pixels, not its bytes
# The base64 of a PNG, JPEG, GIF or WebP file.
IMAGE = re.compile(r"(?:iVBORw0KGgo|/9j/|_9j_|R0lGOD|UklGR)[\w+/=-]{64,}")


class Section(IntEnum):
    """The parts of a request, in cache order.

    A parameter comes just before the part that changing it would invalidate.
    """

    MODEL = 0
    TOOL_PARAMS = 1
    TOOLS = 2
    SYSTEM_PARAMS = 3
    SYSTEM = 4
    MESSAGE_PARAMS = 5
    MESSAGES = 6

    @property
    def cause(self) -> Cause:
        """What a change in this section is called."""
        return _CAUSE_OF.get(self, Cause.PARAMS_CHANGED)


_CAUSE_OF = {
    Section.MODEL: Cause.MODEL_CHANGED,
    Section.TOOLS: Cause.TOOLS_CHANGED,
    Section.SYSTEM: Cause.SYSTEM_CHANGED,
    Section.MESSAGES: Cause.HISTORY_REWRITTEN,
}
CONTENT = frozenset({Section.TOOLS, Section.SYSTEM, Section.MESSAGES})


def encode(text: str) -> bytes:
    """UTF-8 that also takes the lone surrogates of undecodable file names."""
    return text.encode("utf-8", "surrogatepass")


class Block(NamedTuple):
    section: Section
    label: str
    """Where the user finds it, such as `system[0]` or `tools[2] (search)`."""
    text: str
    """Prose as it was written, or compact JSON in which key order counts."""
    is_json: bool = False
    role: str = ""
    continues_message: bool = False
    """False for the first part of a message, since boundaries are rendered too."""
    breakpoint: str = ""
    """The lifetime that a breakpoint on this block asks for. A breakpoint is not content."""
    size: int = 0
    """Set where `text` is only a digest: the bytes of the text that it stands for."""

    @property
    def identity(self) -> tuple[Section, str, bool, bool, str]:
        """Two blocks are the same to a cache when this is equal."""
        name = self.role if self.section in CONTENT else self.label
        return self.section, name, self.continues_message, self.is_json, self.text

    @property
    def tokens(self) -> int:
        """An estimate from the size; parameters have none."""
        if self.section not in CONTENT:
            return 0
        if not (self.size or self.is_json) and self.text.isascii():
            return -(-len(self.text) // BYTES_PER_TOKEN)
        return -(-(self.size or self.weight) // BYTES_PER_TOKEN)

    @property
    def weight(self) -> int:
        """Its size in bytes, with each image counted as the text that costs as much."""
        size = len(self.text if self.text.isascii() else encode(self.text))
        is_long_json = self.is_json and size > TOKENS_PER_IMAGE * BYTES_PER_TOKEN
        return size - _image_surplus(self.text) if is_long_json else size


_surplus_by_hash: dict[int, int] = {}
"""Each request repeats the blocks of the last. The texts themselves are not kept."""


def _image_surplus(text: str) -> int:
    if (surplus := _surplus_by_hash.get(hash(text))) is None:
        sizes = (image.end() - image.start() for image in IMAGE.finditer(text))
        surplus = sum(max(size - TOKENS_PER_IMAGE * BYTES_PER_TOKEN, 0) for size in sizes)
        if len(_surplus_by_hash) > _MOST_REMEMBERED:
            _surplus_by_hash.clear()
        _surplus_by_hash[hash(text)] = surplus
    return surplus
