"""What clearing and compacting a history saves, and what the broken cache costs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from pytest_prefixguard.cost.tariff import Tariff

PLACEHOLDER_TOKENS = 10
SUMMARY_TOKENS = 2000
KEPT_BY_COMPACTION = 10  # messages


class Message(NamedTuple):
    tokens: int
    is_result: bool = False


class Conversation(NamedTuple):
    """What each request adds to the one before."""

    head_tokens: int
    turns: Sequence[Sequence[Message]]
    output_tokens: int
    tariff: Tariff


class Limits(NamedTuple):
    keep: int = 3
    trigger: int = 100_000
    clear_at_least: int = 20_000
    compact_at: int = 150_000
    compact_at_least: int = 50_000


@dataclass
class PolicyResult:
    name: str
    tokens_per_turn: list[int] = field(default_factory=list)
    breaks: int = 0
    usd: float = 0
    usd_by_turn: list[float] = field(default_factory=list)
    """What has been spent once every conversation has had that many turns, or has ended."""


History = list[Message]
Policy = Callable[[History, int, Limits], History]
"""Given the history and the size of the whole request, gives the history to send."""


def synthetic(
    turns: int, system_tokens: int, result_tokens: int, tariff: Tariff, text_tokens: int = 100
) -> Conversation:
    turn = [Message(text_tokens), Message(text_tokens), Message(result_tokens, is_result=True)]
    return Conversation(system_tokens, [turn] * turns, text_tokens, tariff)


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


def compare(conversations: Sequence[Conversation], limits: Limits) -> list[PolicyResult]:
    outcomes = [PolicyResult(name) for name in POLICIES]
    for outcome in outcomes:
        costs = [0.0] * max(len(conversation.turns) for conversation in conversations)
        for conversation in conversations:
            _replay(conversation, limits, outcome, costs)
        outcome.usd_by_turn = list(accumulate(costs))
        outcome.usd = outcome.usd_by_turn[-1]
    return outcomes


def _replay(
    conversation: Conversation, limits: Limits, outcome: PolicyResult, costs: list[float]
) -> None:
    head, turns, output, tariff = conversation
    sent: History = []
    for number, added in enumerate(turns):
        whole = [*sent, *added]
        history = POLICIES[outcome.name](whole, head + _size(whole), limits)
        if len(history) < len(whole):  # writing the summary reads the history once more
            read = head + _size(sent)
            costs[number] += tariff.at(read).of(read=read, output=SUMMARY_TOKENS)
        pairs = enumerate(zip(sent, history, strict=False))
        shared = (
            0
            if len(history) < len(whole)
            else next((i for i, (a, b) in pairs if a != b), len(sent))
        )
        outcome.breaks += shared < len(sent)
        size = head + _size(history)
        read = head + _size(history[:shared]) if number else 0
        costs[number] += tariff.at(size).of(read=read, written=size - read, output=output)
        outcome.tokens_per_turn.append(size)
        sent = history
