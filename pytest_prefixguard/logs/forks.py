"""Forks in a log. Only a later request shows that one with other tools or model was a fork."""

from typing import NamedTuple

from pytest_prefixguard.cache.grouping import is_side_call, passes_over
from pytest_prefixguard.cache.miss import Sent
from pytest_prefixguard.logs.conversations import Conversation
from pytest_prefixguard.providers import Request

_MOST_KEPT = 64


class Fork(NamedTuple):
    row: int
    request: Request
    head: str
    parent: Sent
    parent_head: str
    conversation: Conversation


class Forks:
    """The requests that changed their conversation's head, and that nothing has continued yet."""

    def __init__(self) -> None:
        self._suspects: dict[Conversation, Fork] = {}
        self._heads: set[str] = set()

    def suspect(self, conversation: Conversation, fork: Fork) -> None:
        self._suspects[conversation] = fork
        if len(self._suspects) > _MOST_KEPT:
            del self._suspects[next(iter(self._suspects))]

    def shown_by(self, request: Request, head: str, conversation: Conversation) -> Fork | None:
        """Return the fork that this request skips, by continuing from the fork's parent."""
        for key in [conversation] if conversation.latest else list(self._suspects):
            fork = self._suspects.get(key)
            if fork and fork.parent_head == head and passes_over(request, fork.request):
                self._heads.add(fork.head)
                return self._suspects.pop(key)
        self._suspects.pop(conversation, None)
        return None

    def at_the_end(self) -> list[Fork]:
        suspects, self._suspects = self._suspects.values(), {}
        return [
            fork
            for fork in suspects
            if fork.head in self._heads or is_side_call(fork.parent.request, fork.request)
        ]
