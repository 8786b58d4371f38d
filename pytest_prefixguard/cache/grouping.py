"""Which conversation a request belongs to, judged from its messages alone."""

import re
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from pytest_prefixguard.cache.overlap import has_own_prompt
from pytest_prefixguard.cache.views import cached_length, head, newest_turn
from pytest_prefixguard.providers import Request
from pytest_prefixguard.providers.contents import first_message, system_of, tools_of

_NEAR = 8  # messages at either end of a history, and conversations for each of them
_NUMBER_OR_ID = re.compile(r"\b[^\W\d]*\d\w*")
_TEXT = attrgetter("text")

Texts = tuple[str, ...]


class _Seen(NamedTuple):
    """A request, with the values that grouping needs from it more than once."""

    request: Request
    system: str
    messages: Texts
    cached: Texts
    history: Texts
    """The messages before the newest turn."""
    said: Texts
    """By the user or a tool, at either end."""

    @classmethod
    def of(cls, request: Request) -> "_Seen":
        blocks = request.prompt.blocks
        start = first_message(blocks)
        texts = tuple(map(_TEXT, blocks[start:]))
        ends = (
            *blocks[start : start + _NEAR],
            *blocks[max(start + _NEAR, len(blocks) - 3 * _NEAR) :],
        )
        said = tuple(block.text for block in ends if block.role != "assistant")
        cached = texts[: max(cached_length(request) - start, 0)] or texts
        return cls(
            request, system_of(request), texts, cached, texts[: newest_turn(request) - start], said
        )

    def clues(self) -> Iterator[Hashable]:
        yield hash((self.system, self.cached))
        yield hash(self.cached)
        yield from self.said

    def replies(self) -> Iterator[int]:
        """Where each run of the model's own messages begins, from the last."""
        blocks = self.request.prompt.blocks[len(self.request.prompt.blocks) - len(self.messages) :]
        for index in range(len(blocks) - 1, -1, -1):
            if blocks[index].role == "assistant" and (
                not index or blocks[index - 1].role != "assistant"
            ):
                yield index


class Conversations:
    """Assigns requests to conversations, numbered from 0. It keeps the latest request of each."""

    def __init__(self) -> None:
        self._latest: dict[int, _Seen] = {}  # the most recently used last
        self._by_key: dict[Hashable, dict[int, None]] = {}
        self._count = 0

    def place(self, request: Request, known: int | None = None, *, has_id: bool = False) -> int:
        """Return the number of the request's conversation.

        With `has_id`, all requests came under one id, so only a sub-agent starts another.
        """
        seen = _Seen.of(request)
        number = self._choose(seen) if known is None else known
        if number is None and has_id:
            number = self._same_agent(seen)
        if number is None:
            number, self._count = self._count, self._count + 1
        self.forget(number)
        self._latest[number] = seen
        for key in seen.clues():
            self._by_key.setdefault(key, {})[number] = None
        return number

    def forget(self, number: int) -> None:
        for key in old.clues() if (old := self._latest.pop(number, None)) else ():
            numbers = self._by_key.get(key, {})
            numbers.pop(number, None)
            if not numbers:
                self._by_key.pop(key, None)

    def _same_agent(self, new: _Seen) -> int | None:
        has_replies = new.request.continues or next(new.replies(), None) is not None
        for number, old in islice(reversed(self._latest.items()), _NEAR):
            is_same_question = old.messages == new.messages
            if has_replies and _begins(new.messages, old.cached):
                return number
            if (has_replies or is_same_question) and not has_own_prompt(old.request, new.request):
                return number
        return None

    def _under(self, key: Hashable) -> list[int]:
        return list(islice(reversed(self._by_key.get(key, {})), _NEAR))

    def _choose(self, new: _Seen) -> int | None:
        replies = list(islice(new.replies(), 3))
        for length in (*replies, len(new.messages)):
            opening = new.messages[:length]
            for number in self._under(hash((new.system, opening))):
                return number
            for number in self._under(hash(opening)) if length < len(new.messages) else ():
                if not has_own_prompt(self._latest[number].request, new.request):
                    return number
        if not replies and not new.request.continues:
            return None
        sharing = [number for text in new.said for number in self._under(text)]
        ranked = sorted(dict.fromkeys(sharing), key=sharing.count, reverse=True)[:_NEAR]
        recent = islice(reversed(self._latest), _NEAR)
        return self._likeliest(new, {n: self._latest[n] for n in (*ranked, *recent)}, set(ranked))

    def _likeliest(self, new: _Seen, candidates: dict[int, _Seen], sharing: set[int]) -> int | None:
        request = new.request
        alike = {
            n: old for n, old in candidates.items() if not has_own_prompt(old.request, request)
        }
        if request.continues:
            same_id = [n for n, old in alike.items() if old.request.continues == request.continues]
            same_system = [n for n, old in alike.items() if old.system == new.system]
            return next(iter(same_id or same_system or alike), None)
        extended = [
            n for n, old in alike.items() if n in sharing and _begins(new.history, old.cached)
        ]
        if extended:
            return max(extended, key=lambda number: len(alike[number].cached))
        # Another question after the same history is a branch, which no cache minds.
        if any(_begins(old.messages, new.history) for old in alike.values()):
            return None
        # A title or a summary replays another agent's history, and is asked afresh each time.
        others = [old for n, old in candidates.items() if n not in alike and n in sharing]
        if any(_begins(new.history, old.messages) for old in others):
            return None
        return next((n for n, old in alike.items() if _carries_newest(new, old)), None)


def predecessors(requests: Sequence[Request]) -> list[int | None]:
    """For each request, the index of the one before it in its conversation."""
    conversations, latest, found = Conversations(), dict[int, int](), []
    for index, request in enumerate(requests):
        number = conversations.place(request)
        found.append(latest.get(number))
        latest[number] = index
    _detach_forks(requests, found)
    return found


def _detach_forks(requests: Sequence[Request], found: list[int | None]) -> None:
    """Unlink forks: requests with other tools, prompt or model, which nothing continues."""
    heads = [head(request) for request in requests]
    fork_heads = set()
    for index, parent in enumerate(found):
        if parent is None or heads[index] == heads[parent] or index in found:
            continue
        for later in range(index + 1, min(index + 1 + _NEAR, len(requests))):
            is_candidate = found[later] is None and heads[later] == heads[parent]
            if is_candidate and passes_over(requests[later], requests[index]):
                found[later] = parent
                fork_heads.add(heads[index])
                break
        if heads[index] in fork_heads or is_side_call(requests[parent], requests[index]):
            found[index] = None


def history_key(request: Request) -> int:
    """Hash the history of a request, so that it can be recognised once its text is dropped."""
    return hash(_Seen.of(request).cached)


def keys_continued(request: Request) -> list[int]:
    """The `history_key` that each of the last requests before this one would have had."""
    seen = _Seen.of(request)
    return [hash(seen.messages[:length]) for length in islice(seen.replies(), 3)]


def passes_over(later: Request, fork: Request) -> bool:
    """Whether `later` goes on from the same history, without the fork's question."""
    new, old = _Seen.of(later), _Seen.of(fork)
    return new.history == old.history and new.messages != old.messages


def is_side_call(parent: Request, last: Request) -> bool:
    """Whether a request that nothing continues is a fork, though no later request shows it.

    An agent that switches its model takes its tools along.
    """
    return last.model != parent.model and tools_of(last).keys() != tools_of(parent).keys()


def _begins(texts: Texts, opening: Texts) -> bool:
    return texts[: len(opening)] == opening


def _is_renumbered(new: _Seen, old: _Seen) -> bool:
    """Whether the history is sent again with other numbers or ids, such as each message's age."""
    pairs = islice(zip(old.messages, new.history, strict=False), _NEAR)
    return all(_NUMBER_OR_ID.sub("0", a) == _NUMBER_OR_ID.sub("0", b) for a, b in pairs)


def _carries_newest(new: _Seen, old: _Seen) -> bool:
    """Whether `new` has the turn on which `old` ended, perhaps with more or less text."""
    earlier = [text for text in new.said if text in new.history]
    if any(a in b or b in a for a in earlier[-_NEAR:] for b in old.messages[len(old.history) :]):
        return True
    if old.history and len(new.history) == len(old.messages) + 1 and _is_renumbered(new, old):
        return True
    # Its newest turn may be the very result that was replaced.
    return len(new.history) > len(old.messages) and not set(old.said).isdisjoint(earlier)
