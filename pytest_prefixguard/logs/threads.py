"""The conversations of a log that are still alive. Memory follows these, not the file."""

from collections import Counter
from dataclasses import dataclass, field, replace

from pytest_prefixguard.cache.grouping import Conversations
from pytest_prefixguard.cache.miss import Sent
from pytest_prefixguard.logs.entry import Entry
from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.providers import Request, Usage
from pytest_prefixguard.providers.contents import first_message

_MOST_TOKENS_KEPT = 8_000_000  # about 32 MB of text
_LEAST_IDLE = 500  # requests
_DAY = 86400


@dataclass(eq=False)
class Thread:
    name: str
    number: int | None = None
    """Among the conversations that are grouped by their messages."""
    latest: Sent | None = None
    """None also where the log has no body for the latest request."""
    latest_usage: Usage | None = None
    by_head: dict[str, Sent] = field(default_factory=dict)
    calls: Counter[object] = field(default_factory=Counter)
    response_id: str | None = None
    request: Request | None = None
    last_index: int = 0
    last_time: float | None = None
    tokens: int = 0


class Threads:
    def __init__(self) -> None:
        self._conversations = Conversations()
        self._alive: dict[object, Thread] = {}  # the most recently used last
        self._by_response: dict[str | None, object] = {}
        self._index = self._tokens = self._longest_wait = 0

    def of(self, entry: Entry) -> Thread:
        """The entry's conversation. Its request gains the history that the server held for it."""
        request = entry.request
        key = entry.conversation or self._by_response.get(request.continues if request else None)
        if key is None and request:
            key = self._conversations.place(request)
        thread = self._alive.pop(key, None) or Thread(entry.conversation or f"#{key or 0}")
        if request and request.continues and thread.request and not thread.request.continues:
            request = entry.request = _after(thread.request, request)
        self._alive[key] = thread
        self._by_response.pop(thread.response_id, None)
        if entry.response_id:
            self._by_response[entry.response_id] = key
        self._index += 1
        if thread.last_index:
            self._longest_wait = max(self._longest_wait, self._index - thread.last_index)
        tokens = request.prompt.tokens if request else 0
        self._tokens += tokens - thread.tokens
        thread.response_id, thread.request, thread.tokens = entry.response_id, request, tokens
        thread.last_index, thread.last_time = self._index, entry.time
        self._let_go(entry.time)
        return thread

    def _let_go(self, now: float | None) -> None:
        while len(self._alive) > 1:
            key, oldest = next(iter(self._alive.items()))
            is_idle = self._index - oldest.last_index > max(_LEAST_IDLE, 3 * self._longest_wait)
            is_old = now is not None and now - (oldest.last_time or now) > _DAY
            if not (self._tokens > _MOST_TOKENS_KEPT and (is_idle or is_old)):
                return
            del self._alive[key]
            self._by_response.pop(oldest.response_id, None)
            self._tokens -= oldest.tokens
            if isinstance(key, int):
                self._conversations.forget(key)


def _after(earlier: Request, request: Request) -> Request:
    old, new = earlier.prompt.blocks, request.prompt.blocks
    head = old[: first_message(old)] if request.inherits_head else new[: first_message(new)]
    prompt = Prefix((*head, *old[first_message(old) :], *new[first_message(new) :]))
    return replace(request, prompt=prompt, continues=None, inherits_head=False)
