"""The conversations of a log. The text of one is dropped only once no cache can hold it."""

from collections import Counter
from dataclasses import dataclass, field, replace

from pytest_prefixguard.cache import grouping
from pytest_prefixguard.cache.miss import Sent
from pytest_prefixguard.cache.replay import lifetime_of
from pytest_prefixguard.logs.entry import Entry
from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.providers import Request, Usage
from pytest_prefixguard.providers.contents import first_message

_TOKENS_ALWAYS_KEPT = 8_000_000  # about 32 MB of text
_LEAST_IDLE = 2000  # requests, in a log without times

Key = tuple[str | None, int | None]
"""The log's id for a conversation, and its number among those with that id."""


@dataclass(eq=False)
class Conversation:
    name: str
    """A sub-agent has the name of the conversation under whose id it runs."""
    number: int
    latest: Sent | None = None
    """None also where the log has no body for the latest request, or its text was dropped."""
    latest_usage: Usage | None = None
    latest_time: float | None = None
    latest_model: str = ""
    lifetime: int = 0
    """Seconds for which its latest entry lives."""
    by_head: dict[str, Sent] = field(default_factory=dict)
    calls: Counter[object] = field(default_factory=Counter)
    response_id: str | None = None
    request: Request | None = None
    last_index: int = 0
    last_seen: float | None = None


class Conversations:
    def __init__(self) -> None:
        self._groups: dict[str | None, grouping.Conversations] = {}
        self._kept: dict[Key, Conversation] = {}  # the most recently used last
        self._dormant: dict[tuple[str | None, int], Conversation] = {}
        self._by_response: dict[str | None, Key] = {}
        self._sizes: Counter[str | None] = Counter()
        self._count = self._index = self._tokens = self._longest_wait = 0

    def of(self, entry: Entry) -> Conversation:
        """The entry's conversation. Its request gains the history that the server held for it."""
        request, key = entry.request, self._key(entry)
        conversation = self._kept.pop(key, None) or self._start(entry, key)
        earlier = conversation.request
        if request and request.continues and earlier and not earlier.continues:
            request = entry.request = _after(earlier, request)
        self._kept[key] = conversation
        self._by_response.pop(conversation.response_id, None)
        if entry.response_id:
            self._by_response[entry.response_id] = key
        self._index += 1
        if conversation.last_index:
            self._longest_wait = max(self._longest_wait, self._index - conversation.last_index)
        self._tokens += _tokens(request) - _tokens(earlier)
        conversation.response_id, conversation.request = entry.response_id, request
        conversation.last_index, conversation.last_seen = self._index, entry.time
        self._drop_expired(entry.time)
        return conversation

    def _key(self, entry: Entry) -> Key:
        request, name = entry.request, entry.conversation
        if request is None:
            return name, None
        if request.continues and (key := self._by_response.get(request.continues)):
            return key
        if name not in self._groups:
            self._groups[name] = grouping.Conversations()
        return name, self._groups[name].place(request, has_id=name is not None)

    def _start(self, entry: Entry, key: Key) -> Conversation:
        name, number = key
        self._sizes[name] += 1
        if self._dormant:
            for history in grouping.keys_continued(entry.request) if entry.request else [0]:
                if conversation := self._dormant.pop((name, history), None):
                    return conversation
        self._count += 1
        return Conversation(name or f"#{number or 0}", self._count)

    def _drop_expired(self, now: float | None) -> None:
        """Drop the text of conversations whose cache has expired.

        What is left of a conversation is enough to price the miss when it comes back.
        """
        while self._tokens > _TOKENS_ALWAYS_KEPT and len(self._kept) > 1:
            (name, number), oldest = next(iter(self._kept.items()))
            if not self._has_expired(oldest, now):
                return
            del self._kept[name, number]
            self._by_response.pop(oldest.response_id, None)
            self._tokens -= _tokens(oldest.request)
            self._sizes[name] -= 1
            if number is not None:
                self._groups[name].forget(number)
            if name and not self._sizes[name]:
                del self._sizes[name]
                self._groups.pop(name, None)
            history = grouping.history_key(oldest.request) if oldest.request else 0
            oldest.request, oldest.latest, oldest.by_head = None, None, {}
            self._dormant[name, history] = oldest

    def _has_expired(self, conversation: Conversation, now: float | None) -> bool:
        if now is None or conversation.last_seen is None:
            idle = self._index - conversation.last_index
            return idle > max(_LEAST_IDLE, 3 * self._longest_wait)
        request = conversation.request
        return request is None or now - conversation.last_seen > lifetime_of(request)


def _tokens(request: Request | None) -> int:
    return request.prompt.tokens if request else 0


def _after(earlier: Request, request: Request) -> Request:
    old, new = earlier.prompt.blocks, request.prompt.blocks
    head = old[: first_message(old)] if request.inherits_head else new[: first_message(new)]
    prompt = Prefix((*head, *old[first_message(old) :], *new[first_message(new) :]))
    return replace(request, prompt=prompt, continues=None, inherits_head=False)
