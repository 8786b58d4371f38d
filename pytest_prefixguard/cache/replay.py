"""A provider's cache, replayed from requests and their times alone."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from operator import attrgetter

from pytest_prefixguard.prefix import Block
from pytest_prefixguard.prefix.block import BYTES_PER_TOKEN
from pytest_prefixguard.prefix.difference import shared_length
from pytest_prefixguard.providers import Request, Usage
from pytest_prefixguard.providers.cache_rules import LIFETIMES, LOOKBACK, rules_for
from pytest_prefixguard.providers.contents import first_message, is_call, is_result

_MOST_ENTRIES = 200_000  # in each of two generations
_MOST_SUCCESSORS = 2000
_BLOCKS_AT_THE_END = 2
_LEAST_READ = 8  # tokens
_CONTENT = attrgetter("section", "role", "continues_message", "text")


class CacheReplay:
    """A simulated cache. Its token counts are estimates."""

    def __init__(self, *, has_minimum: bool = True) -> None:
        self._has_minimum = has_minimum
        self._expiries: dict[int, float] = {}
        self._older: dict[int, float] = {}
        self._successors: dict[int, tuple[str, float]] = {}
        self.latest_keys: list[int] = []
        """For each block of the latest request, the key of the entry that would end with it."""

    def send(self, request: Request, now: float = 0, minimum: int | None = None) -> Usage:
        """Simulate one request, and return its usage.

        `minimum`, in estimated tokens, replaces the one that is published for the model.
        """
        blocks, rules = request.prompt.blocks, rules_for(request.api, request.model)
        keys = self.latest_keys = list(accumulate(map(_CONTENT, blocks), _chain, initial=0))[1:]
        tokens = request.prompt.running_tokens
        marks = breakpoints_of(request)
        # A piece of a prompt that sets no breakpoint may get one from the code that sends it.
        automatic = (request.caches_to_end and not rules.needs_breakpoint) or (
            request.partial and not marks
        )
        if minimum is None:
            minimum = rules.minimum_tokens if self._has_minimum else 0
        reaches = [range(len(blocks))[::-1]] if automatic else [reach_of(m, blocks) for m in marks]
        hits = [next((i for i in reach if self._has(keys[i], now)), -1) for reach in reaches]
        last_hit = max(hits, default=-1) if request.prompt.tokens >= minimum else -1
        read = tokens[last_hit] if last_hit >= 0 else 0
        expiry = now + lifetime_of(request)
        if automatic:
            partly = self._read_partly(blocks, keys, last_hit, now, expiry)
            read = max(read, partly if partly >= max(minimum, _LEAST_READ) else 0)
        if request.names_cache:
            read = max(read, tokens[first_message(blocks) - 1])
        stored = range(len(blocks)) if automatic else [*[last_hit] * bool(read), *marks]
        stored = [index for index in stored if tokens[index] >= max(minimum, 1)]
        if automatic:
            self._store([keys[index] for index in stored], expiry)
        else:
            for index in stored:
                self._store([keys[index]], now + lifetime_at(request, index))
        written = max(tokens[stored[-1]] - read, 0) if stored and not automatic else 0
        for_an_hour = [i for i in stored if written and lifetime_at(request, i) >= LIFETIMES["1h"]]
        written_1h = max(tokens[for_an_hour[-1]] - read, 0) if for_an_hour else 0
        return Usage(tokens[-1] if blocks else 0, read, written, written_1h=written_1h)

    def assume_earlier_turns(self, request: Request) -> None:
        """Store the entries of this request's earlier turns, given the same breakpoints."""
        blocks, rules = request.prompt.blocks, rules_for(request.api, request.model)
        keys = list(accumulate(map(_CONTENT, blocks), _chain, initial=0))
        tokens, expiry = request.prompt.running_tokens, lifetime_of(request)
        for key, block in zip(keys, blocks, strict=False):
            self._successors[key] = block.text, expiry
        turn_ends = [
            index
            for index in range(first_message(blocks), len(blocks) - 1)
            if blocks[index].role != "assistant" and blocks[index + 1].role == "assistant"
        ]
        if turn_ends and max(breakpoints_of(request), default=-1) > turn_ends[-1]:
            long_enough = (index for index in turn_ends if tokens[index] >= rules.minimum_tokens)
            self._store([keys[index + 1] for index in long_enough], expiry)

    def _read_partly(
        self, blocks: tuple[Block, ...], keys: list[int], last_hit: int, now: float, expiry: float
    ) -> int:
        """Count what an automatic cache reads, including the unchanged start of a changed block.

        That is tracked only for blocks near either end of the request.
        """
        opening, tokens = first_message(blocks) + 1, 0
        is_shared, end_start = True, max(opening, len(blocks) - _BLOCKS_AT_THE_END)
        for index, block in enumerate(blocks):
            text, alive_until = "", -1.0
            if index < opening or index >= end_start or index == last_hit + 1:
                before = keys[index - 1] if index else 0
                text, alive_until = self._successors.pop(before, ("", -1))
                self._successors[before] = block.text, expiry
            if is_shared and (index <= last_hit or (text == block.text and alive_until >= now)):
                tokens += block.tokens
            elif is_shared:
                is_shared = False
                if alive_until >= now and block.tokens and not block.size:
                    tokens += min(shared_length(text, block.text) // BYTES_PER_TOKEN, block.tokens)
        while len(self._successors) > _MOST_SUCCESSORS:
            del self._successors[next(iter(self._successors))]
        return tokens

    def _has(self, key: int, now: float) -> bool:
        return self._expiries.get(key, self._older.get(key, -1)) >= now

    def _store(self, keys: list[int], expiry: float) -> None:
        if len(self._expiries) > _MOST_ENTRIES:
            self._older, self._expiries = self._expiries, {}
        self._expiries.update(dict.fromkeys(keys, expiry))


def _chain(key: int, content: object) -> int:
    return hash((key, content))


def lifetime_of(request: Request) -> int:
    """Seconds for which an entry that is not used stays alive."""
    asked = {request.lifetime, *map(attrgetter("breakpoint"), request.prompt.blocks)}
    known = [LIFETIMES[name] for name in asked if name in LIFETIMES]
    return max(known, default=rules_for(request.api, request.model).lifetime)


def lifetime_at(request: Request, index: int) -> int:
    """Return the lifetime of the entry that ends with a block.

    The first breakpoint from there on sets it.
    """
    marked = (block.breakpoint for block in request.prompt.blocks[index:] if block.breakpoint)
    asked = next(marked, request.lifetime)
    return LIFETIMES.get(asked, rules_for(request.api, request.model).lifetime)


def breakpoints_of(request: Request) -> list[int]:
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
