"""What the fixture and the marker need from the process that they run in."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import pytest

from pytest_prefixguard.cache import head, stable_prefix
from pytest_prefixguard.cache.overlap import has_own_prompt
from pytest_prefixguard.cache.sharing import first_unshared
from pytest_prefixguard.cache.views import is_long_enough
from pytest_prefixguard.capture import Capture
from pytest_prefixguard.capture.replay import RecordedResponse
from pytest_prefixguard.capture.wire import Answer
from pytest_prefixguard.mutations.reads import Place
from pytest_prefixguard.prefix import Cause, Prefix
from pytest_prefixguard.providers import PromptError, Request
from pytest_prefixguard.trials.conversation import Conversation, Plan
from pytest_prefixguard.trials.options import Options
from pytest_prefixguard.trials.results import Finding, RunPosition, Verdict

Render = Callable[[], Awaitable[tuple[Prefix, ...]]]


@dataclass(frozen=True)
class Check:
    """One call of `assert_stable`, `assert_shared` or `assert_append_only`."""

    index: int
    options: Options
    source: Place | None
    render: Render
    """Does what the test asked for, once."""
    inputs: "Inputs | None" = None
    conversation_check: "ConversationCheck | None" = None
    sharing: "SharingCheck | None" = None
    is_command: bool = False
    """It starts a program for `prefixguard run`, which only a child may do."""
    got_fake_replies: Callable[[], bool] = lambda: True
    temporary_folders: Callable[[], dict[str, Path]] = dict
    """The test's `tmp_path` and workspace, as far as it has them."""


class Inputs(NamedTuple):
    strategy: Any
    render: Callable[[Any], Awaitable[tuple[Prefix, ...]]]


@dataclass
class SharingCheck:
    values: Sequence[object]
    render: Callable[[object], Awaitable[list[Request]]]
    at_least: float
    renders: list[list[Request]] = field(default_factory=list)
    """The requests for each value, when they were last rendered."""

    async def render_all(self) -> tuple[Prefix, ...]:
        __tracebackhide__ = True
        self.renders = [await self.render(value) for value in self.values]
        return tuple(Prefix(each.prompt.blocks, each) for sent in self.renders for each in sent)

    def finding(self, options: Options) -> Finding | None:
        renders = [
            [
                replace(each, prompt=each.prompt.without(options.allow).masked(options.mask))
                for each in sent
            ]
            for sent in self.renders
        ]
        found = (
            None if Cause.NOT_SHARED in options.allow else first_unshared(renders, self.at_least)
        )
        if found is None:
            return None
        where = f"value {found[0] + 1} of {len(self.values)}"
        return Finding(when=f"at {where}", miss=found[1], position=RunPosition(found[0], 0, where))


@dataclass
class ConversationCheck:
    plan: Plan
    opening: Render
    """Runs just enough of a conversation to give its first prefix."""
    conversation: Conversation | None = None
    """The last conversation that ran to its end."""

    def first_prefix(self) -> tuple[Prefix, ...]:
        return opening_prefixes(self.conversation) if self.conversation else ()


def opening_prefixes(conversation: Conversation) -> tuple[Prefix, ...]:
    """The agent's first prefix, and those of its first turn's helpers that a cache would keep."""
    first = conversation.requests[0]
    try:
        own = stable_prefix(first)
    except PromptError:
        own = head(first)
    helpers = (
        head(request)
        for index, request in enumerate(conversation.sent)
        if conversation.turn_of[index] <= 1 and has_own_prompt(first, request)
    )
    found = own, *dict.fromkeys(prefix for prefix in helpers if is_long_enough(prefix))
    return tuple(map(_without_own_key, found)) if conversation.has_session_id else found


def _without_own_key(prefix: Prefix) -> Prefix:
    """Mask `prompt_cache_key`.

    Providers advise one cache key for each conversation, and frameworks hash the id for it.
    """
    blocks = (
        block._replace(text="<the session's key>") if block.label == "prompt_cache_key" else block
        for block in prefix.blocks
    )
    return Prefix(tuple(blocks), prefix.request)


@dataclass
class Traffic:
    """What one run of a test sends and observes."""

    options: Options
    source: Place | None
    sent: list[Request] = field(default_factory=list)
    observed: list[Request] = field(default_factory=list)
    capture: Capture | None = None

    @property
    def answers(self) -> dict[int, Answer]:
        return self.capture.answers if self.capture else {}

    @property
    def responses(self) -> list[RecordedResponse]:
        return list(self.capture.responses) if self.capture else []

    def heads(self) -> tuple[Prefix, ...]:
        found = [head(request) for request in self.sent]
        for request in self.observed:
            is_only_messages = request.partial and head(request).is_empty
            found.append(stable_prefix(request) if is_only_messages else head(request))
        return tuple(prefix for prefix in found if not prefix.is_empty)


class Checker(Protocol):
    async def run_check(
        self, item: pytest.Item, check: Check
    ) -> tuple[tuple[Prefix, ...], Verdict]:
        """What the render gives here, and the verdict on it."""

    def whole_test(self, item: pytest.Item) -> Verdict:
        """The verdict on what the test sends and observes."""


TRAFFIC = pytest.StashKey[Traffic]()
CHILD = pytest.StashKey[Checker]()
"""Set on the configuration of a child process only."""
