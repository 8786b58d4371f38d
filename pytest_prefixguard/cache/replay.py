"""A provider's cache, replayed from requests alone."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from xxhash import xxh3_64_intdigest

from pytest_prefixguard.prefix import Block
from pytest_prefixguard.prefix.block import encode
from pytest_prefixguard.providers import Request, Usage
from pytest_prefixguard.providers.cache_rules import LOOKBACK, rules_for
from pytest_prefixguard.providers.contents import is_call, is_result


class CacheReplay:
    """Token counts are estimates, and a block is read whole or not at all."""

    def __init__(self) -> None:
        self._entries: set[int] = set()

    def send(self, request: Request) -> Usage:
        blocks, rules = request.prompt.blocks, rules_for(request.api, request.model)
        keys = _keys(blocks)
        tokens = list(accumulate(block.tokens for block in blocks))
        marks = breakpoints(request)
        automatic = request.caches_to_end and not rules.needs_breakpoint
        if automatic:
            sought: Sequence[int] = range(len(blocks))
            stored = sought
        else:
            sought = [index for mark in marks for index in reach_of(mark, blocks)]
            stored = marks
        read = max((tokens[index] for index in sought if keys[index] in self._entries), default=0)
        stored = [index for index in stored if tokens[index] >= rules.minimum_tokens]
        self._entries.update(keys[index] for index in stored)
        written = max(tokens[stored[-1]] - read, 0) if stored and not automatic else 0
        return Usage(tokens[-1] if blocks else 0, read, written)


def breakpoints(request: Request) -> list[int]:
    """The blocks at which entries are written."""
    blocks = request.prompt.blocks
    marks = [index for index, block in enumerate(blocks) if block.breakpoint]
    ends = request.caches_to_end and blocks and marks[-1:] != [len(blocks) - 1]
    return [*marks, len(blocks) - 1] if ends else marks


def reach_of(mark: int, blocks: Sequence[Block]) -> Iterator[int]:
    """The blocks at which a breakpoint looks for an entry. A run of calls or results is one."""
    positions, run = 0, None
    for index in range(mark, -1, -1):
        kind = "call" if is_call(blocks[index]) else "result" if is_result(blocks[index]) else None
        positions += kind is None or kind != run
        if positions > LOOKBACK:
            return
        run = kind
        yield index


def _keys(blocks: Sequence[Block]) -> list[int]:
    """For each block, a hash of it and all before it."""
    keys, key = [], 0
    for block in blocks:
        section, name, continues, _, text = block.identity
        key = xxh3_64_intdigest(encode(f"{section:d}{continues:d}{name}:{text}"), key)
        keys.append(key)
    return keys
