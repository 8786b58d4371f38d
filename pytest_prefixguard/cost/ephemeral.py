"""Context that is injected and dropped again, against a history that only grows."""

from itertools import accumulate
from typing import NamedTuple

from pytest_prefixguard.cost.tariff import Tariff


class Workload(NamedTuple):
    system_tokens: int = 10_000
    messages: int = 4
    tool_calls: int = 4
    user_tokens: int = 100
    tool_result_tokens: int = 100
    output_tokens: int = 100
    context_tokens: int = 1000
    calls_saved: float = 0.5
    recovery_calls: float = 0.5


def append_only(work: Workload, tariff: Tariff) -> list[float]:
    """The dollars that a conversation of each length costs."""
    costs, history = [], 0
    for message in range(work.messages):
        new = work.user_tokens + work.output_tokens * bool(message)
        costs.append(_message(work, tariff, history, new, work.tool_calls))
        history += new + work.tool_calls * (work.output_tokens + work.tool_result_tokens)
    return list(accumulate(costs))


def ephemeral(work: Workload, tariff: Tariff) -> list[float]:
    """The dollars that a conversation of each length costs.

    A fraction of a call is one more call on that share of the messages, the first ones. So each
    length has its own number of them.
    """
    calls = work.tool_calls - min(work.calls_saved, work.tool_calls) + work.recovery_calls
    costs, extras, carried = [], [], 0
    for message in range(work.messages):
        new = work.user_tokens + work.output_tokens * bool(message)
        sent = new + work.context_tokens
        costs.append(_message(work, tariff, carried, sent, int(calls)))
        if calls % 1:
            extras.append(_message(work, tariff, carried, sent, int(calls) + 1) - costs[-1])
        carried += new
    extra = list(accumulate(extras, initial=0.0))
    return [cost + extra[round(calls % 1 * n)] for n, cost in enumerate(accumulate(costs), 1)]


def _message(work: Workload, tariff: Tariff, history: int, new: int, calls: int) -> float:
    """The cost of the user's request and of one for each result."""
    read = work.system_tokens + history
    first = tariff.at(read + new).of(read=read, written=new, output=work.output_tokens)
    return first + _results(work, tariff, read + new, calls)


def _results(work: Workload, tariff: Tariff, read: int, calls: int) -> float:
    """The cost of a run of tool requests, the first of which reads that many tokens."""
    if not calls:
        return 0
    step = work.output_tokens + work.tool_result_tokens
    price = tariff.at(read + step)
    if price != tariff.at(read + calls * step):  # the run crosses into a dearer tier
        half = calls // 2
        rest = _results(work, tariff, read + half * step, calls - half)
        return _results(work, tariff, read, half) + rest
    reads = calls * read + step * calls * (calls - 1) // 2
    return price.of(read=reads, written=calls * step, output=calls * work.output_tokens)
