"""Context that is injected and dropped again, against a history that only grows."""

from itertools import accumulate
from typing import NamedTuple

from pytest_prefixguard.cost.prices import Price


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


def append_only(work: Workload, price: Price) -> list[float]:
    """Dollars spent by the end of each message."""
    costs, history = [], 0
    for message in range(work.messages):
        new = work.user_tokens + work.output_tokens * bool(message)
        cost, history = _message(work, price, history, new, work.tool_calls)
        costs.append(cost)
    return list(accumulate(costs))


def ephemeral(work: Workload, price: Price) -> list[float]:
    calls = work.tool_calls - min(work.calls_saved, work.tool_calls) + work.recovery_calls
    with_one_more = round(calls % 1 * work.messages)
    costs, carried = [], 0
    for message in range(work.messages):
        new = work.user_tokens + work.output_tokens * bool(message)
        count = int(calls) + (message < with_one_more)
        costs.append(_message(work, price, carried, new + work.context_tokens, count)[0])
        carried += new
    return list(accumulate(costs))


def _message(work: Workload, price: Price, history: int, new: int, calls: int) -> tuple[float, int]:
    """The cost of the user's request and one for each result, and the last one's input."""
    step = work.output_tokens + work.tool_result_tokens
    read = (
        (calls + 1) * (work.system_tokens + history) + calls * new + step * calls * (calls - 1) // 2
    )
    written = new + calls * step
    cost = price.of(read=read, written=written, output=(calls + 1) * work.output_tokens)
    return cost, history + written
