"""What the fixture and the marker need from the process that they run in."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import pytest

from pytest_prefixguard.cache import head, stable_prefix
from pytest_prefixguard.capture import Capture
from pytest_prefixguard.capture.replay import RecordedResponse
from pytest_prefixguard.mutations.reads import Place
from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.providers import PromptError, Request
from pytest_prefixguard.trials.conversation import Conversation, Plan
from pytest_prefixguard.trials.options import Options
from pytest_prefixguard.trials.results import Verdict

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
    talk: "ConversationCheck | None" = None
    got_fake_replies: Callable[[], bool] = lambda: True
    temporary_folders: Callable[[], dict[str, Path]] = dict
    """The test's `tmp_path` and workspace, as far as it has them."""


class Inputs(NamedTuple):
    strategy: Any
    render: Callable[[Any], Awaitable[tuple[Prefix, ...]]]


@dataclass
class ConversationCheck:
    plan: Plan
    opening: Render
    """Holds just enough of a conversation to give its first prefix."""
    conversation: Conversation | None = None
    """The last whole one that was held."""

    def first_prefix(self) -> tuple[Prefix, ...]:
        return (opening_prefix(self.conversation),) if self.conversation else ()


def opening_prefix(conversation: Conversation) -> Prefix:
    """The prefix of its first request, or just the model if that has none."""
    try:
        return stable_prefix(conversation.requests[0])
    except PromptError:
        return head(conversation.requests[0])


@dataclass
class Watch:
    """What one run of a test sends and observes."""

    options: Options
    source: Place | None
    sent: list[Request] = field(default_factory=list)
    observed: list[Request] = field(default_factory=list)
    capture: Capture | None = None

    @property
    def responses(self) -> list[RecordedResponse]:
        return list(self.capture.responses) if self.capture else []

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
