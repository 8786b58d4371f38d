"""A run of blocks in the order in which a provider caches them."""

import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import orjson
import xxhash

from pytest_prefixguard.prefix import json_text
from pytest_prefixguard.prefix.block import CONTENT, Block, Section, encode

MASK = "<masked>"


class Found(NamedTuple):
    """Where a pattern matched."""

    block: str
    line: int
    line_text: str
    matched: str


def line_at(text: str, index: int) -> tuple[int, int, str]:
    """The line number from 1, the column from 0 and the whole line at `index`."""
    start = text.rfind("\n", 0, index) + 1
    end = text.find("\n", index)
    return text.count("\n", 0, start) + 1, index - start, text[start : None if end < 0 else end]


class Prefix:
    """The part of a prompt that has to stay the same for a cache to be read."""

    # No dataclass, since syrupy would store its fields in place of the text below.
    def __init__(self, blocks: tuple[Block, ...] = (), request: Any = None) -> None:
        self.blocks = blocks
        self.request = request
        """The `Request` from which it was cut, if any. It plays no part in comparisons."""

    @cached_property
    def text(self) -> str:
        """Tools, system and messages, with a line break between blocks."""
        return "\n".join(block.text for block in self.blocks if block.section in CONTENT)

    @cached_property
    def digest(self) -> str:
        """A hash of all that the cache is keyed on, the model and parameters included."""
        hasher = xxhash.xxh3_128()
        for block in self.blocks:
            section, name, continues_message, is_json, text = block.identity
            frame = f"{section:d}{continues_message:d}{is_json:d}{len(name)}:{len(text)}:{name}"
            hasher.update(encode(frame + text))
        return hasher.hexdigest()

    @cached_property
    def tokens(self) -> int:
        """An estimate from the size of the text."""
        return self.running_tokens[-1] if self.blocks else 0

    @cached_property
    def running_tokens(self) -> list[int]:
        """For each block, the tokens up to its end."""
        return list(accumulate([block.tokens for block in self.blocks]))

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing to cache; a model's name alone is nothing."""
        return not any(block.section in CONTENT for block in self.blocks)

    def __eq__(self, other: object) -> bool:
        return self.digest == other.digest if isinstance(other, Prefix) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        """What a snapshot holds: every byte, in lines that a reviewer can compare."""
        lines = ["Prefix (version 1)"]
        for block in self.blocks:
            text = (
                json.dumps(json.loads(block.text), indent=2, ensure_ascii=False)
                if block.is_json
                else block.text
            )
            lines.append(f"{block.label} {block.role}".rstrip() + ":")
            lines += (f"  {line!r}" for line in re.findall(r"[^\n]*\n|[^\n]+", text))
        return "\n".join(lines)

    def without(self, causes: Collection[str]) -> "Prefix":
        """Leave out the blocks whose change would be given one of these causes."""
        if not causes:
            return self
        kept: list[Block] = []
        for block in self.blocks:
            if block.section.cause not in causes:
                kept.append(block)
            elif block.breakpoint and kept:  # it still covers all that stands ahead of it
                kept[-1] = kept[-1]._replace(breakpoint=block.breakpoint)
        return Prefix(tuple(kept), self.request)

    def masked(
        self,
        patterns: Iterable[str | re.Pattern[str]] = (),
        literals: Mapping[str, str] | None = None,
    ) -> "Prefix":
        """Replace each literal by its placeholder, longest first, and then each match by one.

        In JSON a pattern sees one string at a time, so `.*` cannot swallow the rest of a tool.
        """
        regexes = [re.compile(pattern) for pattern in patterns]
        swaps = sorted(
            (swap for swap in (literals or {}).items() if swap[0]), key=lambda swap: -len(swap[0])
        )
        if not regexes and not swaps:
            return self
        escaped = [json_text.dump(literal)[1:-1] for literal, _ in swaps]

        def hide(text: str) -> str:
            for literal, placeholder in swaps:
                text = text.replace(literal, placeholder)
            for regex in regexes:
                text = regex.sub(lambda match: MASK if match[0] else "", text)
            return text

        def mask(block: Block) -> Block:
            if not block.is_json:
                return block._replace(text=hide(block.text))
            if regexes or any(literal in block.text for literal in escaped):
                return block._replace(text=json_text.rewrite(orjson.loads(block.text), hide))
            return block

        return Prefix(tuple(map(mask, self.blocks)), self.request)

    def find(self, pattern: str | re.Pattern[str]) -> Found | None:
        """The first match in the tools, system or messages."""
        for block in self.blocks:
            if block.section not in CONTENT:
                continue
            strings = json_text.leaves(orjson.loads(block.text)) if block.is_json else ()
            for text in (*strings, block.text):
                if match := re.search(pattern, text):
                    line, _, line_text = line_at(text, match.start())
                    return Found(block.label, line, line_text, match[0])
        return None

    @classmethod
    def from_json(cls, rows: Iterable[Sequence[Any]]) -> "Prefix":
        return cls(tuple(Block(Section(row[0]), *row[1:]) for row in rows))
