"""Which earlier request each one continues, judged from their messages alone."""

import re
from collections import Counter
from collections.abc import Sequence

from pytest_prefixguard.cache.views import cached_length, newest_turn
from pytest_prefixguard.prefix import Block
from pytest_prefixguard.providers import Request
from pytest_prefixguard.providers.contents import first_message, messages_of, system_of

_WORD = re.compile(r"\w+")
_ALIKE = 0.5
_RECENT = 8


def has_own_prompt(a: Request, b: Request) -> bool:
    """Whether the system prompts are two texts, as of an agent and its helper, or two versions."""
    texts = system_of(a), system_of(b)
    if texts[0] == texts[1]:
        return False
    words = [{w for w in _WORD.findall(text.lower()) if w.isalpha()} for text in texts]
    smaller = min(map(len, words))
    if not smaller:
        return any(words)
    return len(words[0] & words[1]) <= _ALIKE * smaller


def predecessors(requests: Sequence[Request]) -> list[int | None]:
    """For each request, the index of the one before it in its conversation."""
    latest: list[int] = []  # of each conversation
    by_text: dict[str, set[int]] = {}  # the conversations in which a user or a tool said it
    found: list[int | None] = []
    for index, request in enumerate(requests):
        said = [block.text for block in messages_of(request) if block.role != "assistant"]
        shared = Counter(number for text in said for number in by_text.get(text, ()))
        recent = range(len(latest) - 1, max(len(latest) - _RECENT, 0) - 1, -1)
        candidates = dict.fromkeys(
            [*(number for number, _ in shared.most_common(_RECENT)), *recent]
        )
        number = _choose(request, {n: requests[latest[n]] for n in candidates}, shared, latest)
        found.append(None if number is None else latest[number])
        if number is None:
            number = len(latest)
            latest.append(index)
        latest[number] = index
        for text in said:
            by_text.setdefault(text, set()).add(number)
    return found


def _choose(
    request: Request, candidates: dict[int, Request], shared: Counter[int], latest: list[int]
) -> int | None:
    history = request.prompt.blocks[first_message(request.prompt.blocks) : newest_turn(request)]
    if not (request.continues or any(block.role == "assistant" for block in history)):
        return None
    alike = {n: other for n, other in candidates.items() if not has_own_prompt(other, request)}
    if request.continues:
        same_id = [n for n, other in alike.items() if other.continues == request.continues]
        same_system = [n for n, other in alike.items() if system_of(other) == system_of(request)]
        return max(same_id or same_system or alike, key=latest.__getitem__, default=None)
    own = messages_of(request)
    extended = [n for n, other in alike.items() if _begins(own, _cached_messages(other))]
    if extended := [n for n in extended if shared[n] and len(messages_of(alike[n])) < len(own)]:
        return max(extended, key=lambda n: (len(messages_of(alike[n])), latest[n]))
    # Another question after the same history is a branch, which no cache minds.
    if any(_begins(messages_of(other), history) for other in alike.values()):
        return None
    # A title or a summary replays another agent's history, and is asked afresh each time.
    others = [other for n, other in candidates.items() if n not in alike and shared[n]]
    if any(_begins(history, messages_of(other)) for other in others):
        return None
    related = [n for n, other in alike.items() if _carries_newest(history, other)]
    return max(related, key=lambda n: (shared[n], latest[n]), default=None)


def _cached_messages(request: Request) -> Sequence[Block]:
    blocks = request.prompt.blocks
    return blocks[first_message(blocks) : cached_length(request)] or messages_of(request)


def _begins(blocks: Sequence[Block], opening: Sequence[Block]) -> bool:
    pairs = zip(blocks, opening, strict=False)
    return len(opening) <= len(blocks) and all(a.text == b.text for a, b in pairs)


def _carries_newest(history: Sequence[Block], other: Request) -> bool:
    """Whether `history` has the turn on which `other` ended, perhaps with more or less text."""
    blocks = other.prompt.blocks
    ended_on = [block.text for block in blocks[newest_turn(other) :]]
    texts = [block.text for block in history if block.role != "assistant"]
    if any(a in b or b in a for a in texts[-_RECENT:] for b in ended_on):
        return True
    # Its newest turn may be the very result that was replaced.
    earlier = {block.text for block in messages_of(other) if block.role != "assistant"}
    return len(history) > len(messages_of(other)) and not earlier.isdisjoint(texts)
