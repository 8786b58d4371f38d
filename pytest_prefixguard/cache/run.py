"""A run of requests: which continues which, whose prompt each has, and what each reads."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from pytest_prefixguard.cache.judge import judge
from pytest_prefixguard.cache.miss import Miss, Sent
from pytest_prefixguard.cache.overlap import has_own_prompt
from pytest_prefixguard.cache.replay import CacheReplay
from pytest_prefixguard.cache.views import newest_turn
from pytest_prefixguard.providers import Request
from pytest_prefixguard.providers.contents import is_result, messages_of
from pytest_prefixguard.providers.reasoning import Reasoning

_RECENT = 20  # requests among which the source of a replayed history is looked for


class Run:
    def __init__(
        self,
        requests: Sequence[Request],
        predecessors: Sequence[int | None],
        *,
        turns: Sequence[int] | None = None,
        reasoning: Mapping[int, Reasoning] | None = None,
    ) -> None:
        cache, reasoning = CacheReplay(), reasoning or {}
        self.requests, self.predecessors = requests, predecessors
        self.sent = [
            Sent(request, cache.send(request), reasoning=reasoning.get(index, ()))
            for index, request in enumerate(requests)
        ]
        self.is_one_conversation = turns is not None
        self.turns = turns or self._turns_by_messages()
        """For each request, a number that the requests of one user turn share."""

    def _turns_by_messages(self) -> list[int]:
        turns: list[int] = []
        for index, (request, earlier) in enumerate(
            zip(self.requests, self.predecessors, strict=True)
        ):
            answers_call = any(map(is_result, request.prompt.blocks[newest_turn(request) :]))
            turns.append(turns[earlier] if earlier is not None and answers_call else index)
        return turns

    @cached_property
    def agents(self) -> list[int]:
        """For each request, the index of the first with its system prompt or a version of it."""
        latest: dict[int, Request] = {}
        found = []
        for index, request in enumerate(self.requests):
            alike = (first for first, other in latest.items() if not has_own_prompt(other, request))
            found.append(agent := next(alike, index))
            latest[agent] = request
        return found

    @cached_property
    def misses(self) -> dict[int, Miss]:
        """What each request failed to read of the one that it continues."""
        return {
            index: miss
            for index, earlier in enumerate(self.predecessors)
            if earlier is not None and (miss := judge(self.sent[earlier], self.sent[index]))
        }

    @cached_property
    def openings(self) -> list[int]:
        """For each request, the index of the first in its conversation."""
        found: list[int] = []
        for index, earlier in enumerate(self.predecessors):
            found.append(index if earlier is None else found[earlier])
        return found

    def replayed_by(self, index: int) -> int | None:
        """The latest request whose whole history this one sends again, as a fork does."""
        texts = [block.text for block in messages_of(self.requests[index])]
        for earlier in reversed(range(max(index - _RECENT, 0), index)):
            old = [block.text for block in messages_of(self.requests[earlier])]
            if old and len(old) < len(texts) and texts[: len(old)] == old:
                return earlier
        return None

    def following(self, index: int) -> list[int]:
        """The requests that continue this one, directly or not, in the order sent."""
        line = {index}
        for later in range(index + 1, len(self.requests)):
            if self.predecessors[later] in line:
                line.add(later)
        return sorted(line - {index})
