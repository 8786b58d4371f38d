"""A request as it was sent, and what it failed to read of an earlier one."""

from dataclasses import dataclass, field
from typing import NamedTuple

from pytest_prefixguard.prefix import Cause, Difference
from pytest_prefixguard.providers import Request, Usage
from pytest_prefixguard.providers.reasoning import Reasoning


class Sent(NamedTuple):
    request: Request
    usage: Usage
    """From a replay of the cache, unless the provider reported it."""
    is_reported: bool = False
    time: float | None = None
    reasoning: Reasoning = ()
    """That of the response to this request."""


@dataclass(frozen=True)
class Miss:
    cause: Cause
    advice: str
    """A key of the advice table."""
    difference: Difference | None = None
    detail: str = ""
    """What is wrong, where no text differs."""
    tokens_lost: int = 0
    """Those that were sent before, sent again, and not read from the cache."""
    tokens_repeated: int = 0
    """Those that were sent before and sent again."""
    usage: Usage = field(default=Usage(0))
    """That of the request that missed, which says how the lost tokens were billed."""
    requests: tuple[Request, ...] = field(default=(), compare=False, repr=False)
    """The earlier request and the one that missed."""
