"""The caches that the same traffic would fill with other breakpoints and lifetimes."""

from collections.abc import Sequence
from enum import IntEnum
from itertools import product
from typing import NamedTuple

from pytest_prefixguard.cache.replay import breakpoints_of, lifetime_at, reach_of
from pytest_prefixguard.providers import Request
from pytest_prefixguard.providers.cache_rules import LIFETIMES, LOOKBACK
from pytest_prefixguard.providers.contents import first_message

HOUR = LIFETIMES["1h"]
_OPENING_BLOCKS = 32  # of a first request's messages, among which shared ones are looked for
_MOST_ENTRIES = 50_000  # in each of two generations
_NEVER = float("-inf")


class Added(IntEnum):
    """The breakpoints that a policy sets besides the request's own."""

    NONE = 0
    SHARED = 1
    """One behind what first requests share, or else behind the tools and the system prompt."""
    ALL = 2
    """Both of those, and one on the newest block."""


class Policy(NamedTuple):
    added: Added
    for_an_hour: bool


POLICIES = [Policy(*each) for each in product(Added, (False, True))]
"""The first is the traffic as it was sent. The simpler ones come first."""


class Reach(NamedTuple):
    """How far a request gets under one policy, in blocks."""

    read: int
    cached: int


class PolicyCaches:
    """One table holds all the caches: a key has an expiry for each policy."""

    def __init__(self) -> None:
        self._entries: dict[int, list[float]] = {}
        self._older: dict[int, list[float]] = {}
        self._openings: dict[int, float] = {}

    def find_shared(self, request: Request, keys: Sequence[int], now: float) -> tuple[int, bool]:
        """Count the blocks that a first request has in common with one of the last hour.

        Also say whether this is news. If so, the earlier request would have set a breakpoint
        there, and its entry is stored now.
        """
        opening = keys[: first_message(request.prompt.blocks) + _OPENING_BLOCKS]
        times = [self._openings.get(key, _NEVER) for key in opening]
        shared = sum(now - time <= HOUR for time in times)
        if len(self._openings) > 2 * _MOST_ENTRIES:
            recent = [pair for pair in self._openings.items() if now - pair[1] <= HOUR]
            self._openings = dict(sorted(recent, key=lambda pair: pair[1])[-_MOST_ENTRIES:])
        self._openings.update(dict.fromkeys(opening, now))
        if not shared:
            return 0, False
        expiries, lifetime = self._entry(keys[shared - 1]), lifetime_at(request, shared - 1)
        is_news = expiries[POLICIES.index(Policy(Added.SHARED, False))] == _NEVER
        for number, policy in enumerate(POLICIES):
            if policy.added:
                expiry = times[shared - 1] + (HOUR if policy.for_an_hour else lifetime)
                expiries[number] = max(expiries[number], expiry)
        return shared, is_news

    def send(
        self,
        request: Request,
        keys: Sequence[int],
        now: float,
        *,
        shared: int,
        shortest: int,
        hides_breakpoints: bool,
    ) -> list[Reach]:
        """`shortest` is the first block with which an entry is over the model's minimum."""
        blocks = request.prompt.blocks
        head = first_message(blocks) - 1
        every = {head, shared - 1, len(blocks) - 1}
        own = every if hides_breakpoints else set(breakpoints_of(request))
        placements = [
            sorted(mark for mark in marks if mark >= shortest)
            for marks in (own, own | {shared - 1 if shared > shortest else head}, own | every)
        ]
        if len(self._entries) > _MOST_ENTRIES:
            self._older, self._entries = self._entries, {}
        known = [
            (index, expiries)
            for index in range(len(keys) - 1, shortest - 1, -1)
            if (expiries := self._entries.get(keys[index]) or self._older.get(keys[index]))
        ]
        lifetimes = {mark: lifetime_at(request, mark) for mark in placements[-1]}
        entries = {mark: self._entry(keys[mark]) for mark in placements[-1]}
        reaches = []
        for number, (added, for_an_hour) in enumerate(POLICIES):
            marks, read = placements[added], 0
            for index, expiries in known:
                if expiries[number] >= now and (mark := _reaching(index, marks, request)) >= 0:
                    read = index + 1
                    expiries[number] = now + (HOUR if for_an_hour else lifetimes[mark])
                    break
            for mark in marks:
                entries[mark][number] = now + (HOUR if for_an_hour else lifetimes[mark])
            reaches.append(Reach(read, marks[-1] + 1 if marks else 0))
        return reaches

    def _entry(self, key: int) -> list[float]:
        return self._entries.setdefault(key, self._older.get(key) or [_NEVER] * len(POLICIES))


def _reaching(index: int, marks: Sequence[int], request: Request) -> int:
    """The breakpoint that finds an entry which ends with that block, or -1."""
    for mark in marks:
        if mark >= index:
            is_near = mark - index < LOOKBACK or index in reach_of(mark, request.prompt.blocks)
            return mark if is_near else -1
    return -1
