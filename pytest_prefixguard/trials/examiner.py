"""What the fixture and the marker need from the process that they run in."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import pytest

from pytest_prefixguard.cache import head, stable_prefix
from pytest_prefixguard.mutations.reads import Place
from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.providers import Request
from pytest_prefixguard.trials.options import Options
from pytest_prefixguard.trials.records import Verdict
from pytest_prefixguard.trials.talk import Conversation, Plan

Render = Callable[[], Awaitable[tuple[Prefix, ...]]]


@dataclass(frozen=True)
class Check:
    """One call of `assert_stable` or `assert_append_only`."""

    index: int
    options: Options
    source: Place | None
    render: Render
    """Does what the test asked for, once."""
    inputs: "Inputs | None" = None
    talk: "Talking | None" = None


class Inputs(NamedTuple):
    strategy: Any
    render: Callable[[Any], Awaitable[tuple[Prefix, ...]]]


@dataclass
class Talking:
    plan: Plan
    opening: Render
    """Holds just enough of a conversation to give its first prefix."""
    conversation: Conversation | None = None
    """The last whole one that was held."""


@dataclass
class Watch:
    """What one run of a test sends and observes."""

    options: Options
    source: Place | None
    sent: list[Request] = field(default_factory=list)
    observed: list[Request] = field(default_factory=list)

    def heads(self) -> tuple[Prefix, ...]:
        found = [head(request) for request in self.sent]
        for request in self.observed:
            is_only_messages = request.partial and head(request).is_empty
            found.append(stable_prefix(request) if is_only_messages else head(request))
        return tuple(prefix for prefix in found if not prefix.is_empty)


class Examiner(Protocol):
    async def examine(self, item: pytest.Item, check: Check) -> tuple[tuple[Prefix, ...], Verdict]:
        """What the render gives here, and the verdict on it."""

    def whole_test(self, item: pytest.Item) -> Verdict:
        """The verdict on what the test sends and observes."""


WATCH = pytest.StashKey[Watch]()
CHILD = pytest.StashKey[Examiner]()
"""Set on the configuration of a child process only."""
