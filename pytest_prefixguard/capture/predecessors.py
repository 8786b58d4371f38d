"""Find which request each one continues, from the numbers in the fake provider's replies."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from pytest_prefixguard.cache.overlap import has_own_prompt
from pytest_prefixguard.cache.views import newest_turn
from pytest_prefixguard.capture.fake_provider import NONCE, Exchange
from pytest_prefixguard.providers.contents import is_result, messages_of


class Turn(NamedTuple):
    text: str
    requests: range
    number: int = 0


class RequestLinks(NamedTuple):
    predecessors: list[int | None]
    main: list[int]
    """The requests of the conversation itself, without those of sub-agents and side calls."""


def link_requests(exchanges: Sequence[Exchange], turns: Sequence[Turn]) -> RequestLinks:
    scripted = defaultdict(list)  # replies without a number are known by their text
    for index, exchange in enumerate(exchanges):
        if exchange.reply.text and not NONCE.search(exchange.reply.text):
            scripted[exchange.reply.text].append(index)
    found: list[int | None] = [None] * len(exchanges)
    for turn in turns:
        for index in turn.requests:
            carried = _carried(exchanges, index, scripted)
            alike = (i for i in carried if not _is_other_agent(exchanges, i, index))
            found[index] = _latest_step(exchanges, found, next(alike, None), index, turn)
    _drop_side_calls(exchanges, found, turns)
    for before, turn in pairwise(turns):
        if not any(_comes_from_before(found, index, turn) for index in turn.requests):
            # Nothing here continues the conversation: its history or its prompt was replaced.
            earlier = _own_request(exchanges, found, before, first=False)
            found[_own_request(exchanges, found, turn, first=True)] = earlier
    return RequestLinks(found, _main_line(exchanges, found, turns))


def _carried(
    exchanges: Sequence[Exchange], index: int, scripted: dict[str, list[int]]
) -> Iterator[int]:
    """The requests whose replies this one replays, newest first."""
    for block in reversed(messages_of(exchanges[index].request)):
        if block.role == "assistant":
            numbers = [int(number) - 1 for number in NONCE.findall(block.text)]
            yield from sorted(
                (i for i in (*numbers, *scripted.get(block.text, ())) if 0 <= i < index),
                reverse=True,
            )


def _is_other_agent(exchanges: Sequence[Exchange], a: int, b: int) -> bool:
    return has_own_prompt(exchanges[a].request, exchanges[b].request)


def _latest_step(
    exchanges: Sequence[Exchange],
    found: list[int | None],
    parent: int | None,
    index: int,
    turn: Turn,
) -> int | None:
    """Return the request whose tool call this one answers, or else `parent`.

    An agent may strip the ids from tool calls, and so hide the step that it continues.
    """
    blocks = exchanges[index].request.prompt.blocks
    if blocks and is_result(blocks[-1]):
        for step in range(index - 1, turn.requests.start - 1, -1):
            if step == parent:
                break
            if exchanges[step].reply.calls and not _is_other_agent(exchanges, step, index):
                return step if found[step] == parent or parent is None else parent
    return parent


def _comes_from_before(found: Sequence[int | None], index: int | None, turn: Turn) -> bool:
    while index is not None and index >= turn.requests.start:
        index = found[index]
    return index is not None


def _own_request(
    exchanges: Sequence[Exchange], found: Sequence[int | None], turn: Turn, *, first: bool
) -> int:
    """The turn's first or last request that belongs to the conversation, as far as can be told."""
    chained = [i for i in turn.requests if _comes_from_before(found, i, turn)]
    asking = [i for i in turn.requests if turn.text in exchanges[i].request.prompt.text]
    candidates = chained or asking or list(turn.requests)
    main = max(candidates, key=lambda i: exchanges[i].request.prompt.tokens)
    alike = [i for i in candidates if not _is_other_agent(exchanges, i, main)]
    return alike[0 if first else -1]


def _drop_side_calls(
    exchanges: Sequence[Exchange], found: list[int | None], turns: Sequence[Turn]
) -> None:
    """Unlink side calls from the conversation.

    A title or a summary may replay the history under the same prompt, but its reply is not kept.
    """
    continued = set(found)
    for turn in turns:
        for index in turn.requests if len(turn.requests) > 1 else ():
            parent, request = found[index], exchanges[index].request
            if parent is not None and index not in continued:
                newest = request.prompt.blocks[newest_turn(request) :]
                answers_call = parent in turn.requests and bool(exchanges[parent].reply.calls)
                is_asked = answers_call or any(turn.text in block.text for block in newest)
                others = (i for i in turn.requests if i != index)
                is_aside = request.model != exchanges[parent].request.model and any(
                    _comes_from_before(found, i, turn) for i in others
                )
                if not is_asked or is_aside:
                    found[index] = None


def _main_line(
    exchanges: Sequence[Exchange], found: Sequence[int | None], turns: Sequence[Turn]
) -> list[int]:
    main: set[int] = set()
    for turn in reversed(turns):
        if main.isdisjoint(turn.requests):
            index: int | None = _own_request(exchanges, found, turn, first=False)
            while index is not None and index not in main:
                main.add(index)
                index = found[index]
    return sorted(main)
