"""Text that a first request has in common with another conversation, and could not read."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from heapq import nsmallest
from zlib import crc32

from pytest_prefixguard.cache.miss import Miss, Sent
from pytest_prefixguard.cache.overlap import sampled_common
from pytest_prefixguard.cache.replay import lifetime_of
from pytest_prefixguard.cache.sharing import not_shared
from pytest_prefixguard.cache.views import minimum_tokens
from pytest_prefixguard.logs.conversations import Conversation
from pytest_prefixguard.prefix.block import CONTENT, encode
from pytest_prefixguard.prefix.difference import shared_length
from pytest_prefixguard.providers import Request
from pytest_prefixguard.providers.contents import is_opaque

LEAST_TOKENS = 1024
_LINES_SAMPLED = 8
_EDGE = 48  # characters at either end of a block
_MOST_CANDIDATES = 4
_MOST_KEYS = 200_000


class SharedText:
    """Finds the earlier conversation that is most like a request, by a few samples of its text."""

    def __init__(self) -> None:
        self._latest_with: dict[Hashable, Conversation] = {}

    def add(self, request: Request, conversation: Conversation) -> list[Conversation]:
        """Note a conversation's new prompt, and return those that may share text with it."""
        if request.prompt.tokens <= LEAST_TOKENS // 2:
            return []
        found = []
        for key in dict.fromkeys(_keys(request)):
            earlier = self._latest_with.pop((request.model, key), conversation)
            self._latest_with[request.model, key] = conversation
            if earlier is not conversation:
                found.append(earlier)
        if len(self._latest_with) > _MOST_KEYS:
            self._latest_with = dict(list(self._latest_with.items())[_MOST_KEYS // 2 :])
        return sorted(dict.fromkeys(found), key=found.count, reverse=True)[:_MOST_CANDIDATES]


def _keys(request: Request) -> Iterator[Hashable]:
    blocks = [block for block in request.prompt.blocks if block.section in CONTENT]
    for block in nsmallest(3, blocks, key=lambda block: -block.tokens):
        yield from (block.text[:_EDGE], block.text[-_EDGE:])
    lines = encode(request.prompt.text).split(b"\n")
    # Two texts that share many lines are likely to share those with the lowest hashes.
    yield from sorted(set(map(crc32, lines)))[:_LINES_SAMPLED]
    yield None  # the model's latest conversation, for a text that has no lines


def unread(
    sent: Sent, candidates: list[Conversation], readable: int, *, shows_breakpoints: bool
) -> Miss | None:
    """Return a miss if the request could not read text that a live conversation has cached.

    `readable` is what the simulated cache reads. If the provider missed that, the agent is not to
    blame.
    """
    request, usage = sent.request, sent.usage
    read = max(usage.read, readable)
    live = [each.latest for each in candidates if each.latest and _is_live(each.latest, sent)]
    if usage.input_tokens - read <= LEAST_TOKENS or not live:
        return None
    earlier = max(live, key=lambda other: _common_share(other.request, request, 8))
    common = round(usage.input_tokens * _common_share(earlier.request, request, 64))
    if not (shows_breakpoints or sent.is_reported):  # the breakpoints may be in the best places
        text = request.prompt.text
        in_order = shared_length(earlier.request.prompt.text, text) / max(len(text), 1)
        read = max(read, round(usage.input_tokens * in_order))
    if common - read <= LEAST_TOKENS or common < minimum_tokens(request):
        return None
    miss = not_shared(earlier.request, request, common, read)
    return replace(miss, usage=usage)


def _is_live(earlier: Sent, sent: Sent) -> bool:
    if earlier.request.model != sent.request.model:
        return False
    if earlier.time is None or sent.time is None:
        return True
    return sent.time - earlier.time <= lifetime_of(earlier.request)


def _common_share(earlier: Request, request: Request, samples: int) -> float:
    """The share of a request's text that the earlier one has too."""
    if is_opaque(request):  # a trace without content shows only which whole blocks are equal
        known = {block.text for block in earlier.prompt.blocks}
        tokens = sum(block.tokens for block in request.prompt.blocks if block.text in known)
        return tokens / max(request.prompt.tokens, 1)
    text = request.prompt.text
    return sampled_common(earlier.prompt.text, text, samples) / max(len(text), 1)
