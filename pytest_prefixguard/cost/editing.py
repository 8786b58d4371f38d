"""What clearing and compacting a history saves, and what the broken cache costs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pytest_prefixguard.cost.prices import Price

PLACEHOLDER_TOKENS = 10
SUMMARY_TOKENS = 2000
KEPT_BY_COMPACTION = 10  # messages


class Message(NamedTuple):
    tokens: int
    is_result: bool = False


class Talk(NamedTuple):
    """A conversation: what each request adds to the one before."""

    head_tokens: int
    turns: Sequence[Sequence[Message]]
    output_tokens: int


class Limits(NamedTuple):
    keep: int = 3
    trigger: int = 100_000
    clear_at_least: int = 20_000
    compact_at: int = 150_000
    compact_at_least: int = 50_000


@dataclass
class Outcome:
    name: str
    tokens_per_turn: list[int] = field(default_factory=list)
    breaks: int = 0
    usd: float = 0


History = list[Message]
Policy = Callable[[History, int, Limits], History]
"""Given the history and the size of the whole request, gives the history to send."""


def synthetic(turns: int, system_tokens: int, result_tokens: int, text_tokens: int = 100) -> Talk:
    turn = [Message(text_tokens), Message(text_tokens), Message(result_tokens, is_result=True)]
    return Talk(system_tokens, [turn] * turns, text_tokens)


def _size(history: Sequence[Message]) -> int:
    return sum(message.tokens for message in history)


def _clear_each_turn(history: History, size: int, limits: Limits) -> History:
    results = [index for index, message in enumerate(history) if message.is_result]
    cleared = list(history)
    for index in results[: max(len(results) - limits.keep, 0)]:
        if history[index].tokens > PLACEHOLDER_TOKENS:
            cleared[index] = Message(PLACEHOLDER_TOKENS, True)
    return cleared


def _clear_in_batches(history: History, size: int, limits: Limits) -> History:
    cleared = _clear_each_turn(history, size, limits) if size > limits.trigger else history
    return cleared if _size(history) - _size(cleared) >= limits.clear_at_least else history


def _compact(history: History, size: int, limits: Limits) -> History:
    compacted = [Message(SUMMARY_TOKENS), *history[-KEPT_BY_COMPACTION:]]
    frees_enough = _size(history) - _size(compacted) >= max(limits.compact_at_least, 1)
    return compacted if size > limits.compact_at and frees_enough else history


POLICIES: dict[str, Policy] = {
    "append-only": lambda history, size, limits: history,
    "clear-each-turn": _clear_each_turn,
    "clear-in-batches": _clear_in_batches,
    "compact": _compact,
}


def compare(talks: Sequence[Talk], limits: Limits, price: Price) -> list[Outcome]:
    outcomes = [Outcome(name) for name in POLICIES]
    for outcome in outcomes:
        for talk in talks:
            _replay(talk, limits, price, outcome)
    return outcomes


def _replay(talk: Talk, limits: Limits, price: Price, outcome: Outcome) -> None:
    sent: History = []
    for number, added in enumerate(talk.turns):
        whole = [*sent, *added]
        history = POLICIES[outcome.name](whole, talk.head_tokens + _size(whole), limits)
        if len(history) < len(whole):  # writing the summary reads the history once more
            outcome.usd += price.of(read=talk.head_tokens + _size(sent), output=SUMMARY_TOKENS)
        pairs = enumerate(zip(sent, history, strict=False))
        shared = (
            0
            if len(history) < len(whole)
            else next((i for i, (a, b) in pairs if a != b), len(sent))
        )
        outcome.breaks += shared < len(sent)
        size = talk.head_tokens + _size(history)
        read = talk.head_tokens + _size(history[:shared]) if number else 0
        outcome.usd += price.of(read=read, written=size - read, output=talk.output_tokens)
        outcome.tokens_per_turn.append(size)
        sent = history
