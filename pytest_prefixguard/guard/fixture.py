"""The `prefixguard` fixture."""

import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from pytest_prefixguard.guard.errors import PrefixUnchecked
from pytest_prefixguard.guard.guarded_test import GuardedTest
from pytest_prefixguard.guard.invoking import inside_a_loop, outside_a_loop
from pytest_prefixguard.mutations.git.state import git_state
from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.providers import PromptError, to_request
from pytest_prefixguard.sandbox.git import REPOSITORY_VARIABLES, Repository
from pytest_prefixguard.trials.conversation import Conversation
from pytest_prefixguard.trials.samples import finish


class PrefixGuard:
    """Checks that a prompt's prefix stays the same while the world changes around it."""

    def __init__(self, test: GuardedTest, request: pytest.FixtureRequest) -> None:
        self._test = test
        self._request = request

    def assert_stable(
        self, render: Callable[..., object], *, inputs: Any = None, **options: Any
    ) -> Prefix:
        """Call `render()` under each mutation, and raise `PrefixChanged` if the prefix differs.

        `render` returns a prompt or a request, or sends one. It may be async. Given a Hypothesis
        strategy as `inputs`, it is called with a value, on which the prefix must not depend.
        """
        __tracebackhide__ = True
        with outside_a_loop("assert_stable_async(render)") as invoke:
            return finish(self._test.assert_stable(render, invoke, inputs, options))

    async def assert_stable_async(
        self, render: Callable[..., object], *, inputs: Any = None, **options: Any
    ) -> Prefix:
        """`assert_stable` for async tests: `render` is awaited in the test's own loop."""
        __tracebackhide__ = True
        with inside_a_loop() as invoke:
            return await self._test.assert_stable(render, invoke, inputs, options)

    def assert_shared(
        self,
        render: Callable[[Any], object],
        values: Iterable[object],
        at_least: float = 0.9,
        **options: Any,
    ) -> None:
        """Call `render(value)` for each user, tenant or question, in order.

        Of the text that the requests have in common, wherever it stands, each later one must read
        the share `at_least` from the cache. `render` returns a request or sends one.
        """
        __tracebackhide__ = True
        with outside_a_loop("assert_shared_async(render, values)") as invoke:
            finish(self._test.assert_shared(render, invoke, values, at_least, options))

    async def assert_shared_async(
        self,
        render: Callable[[Any], object],
        values: Iterable[object],
        at_least: float = 0.9,
        **options: Any,
    ) -> None:
        """`assert_shared` for async tests: `render` is awaited in the test's own loop."""
        __tracebackhide__ = True
        with inside_a_loop() as invoke:
            await self._test.assert_shared(render, invoke, values, at_least, options)

    def assert_append_only(
        self,
        make_agent: Callable[..., object],
        turns: int = 30,
        *,
        call: Sequence[str] | Mapping[str, Mapping[str, Any] | None] | None = None,
        say: Sequence[str] | None = None,
        explore: int = 0,
        **options: Any,
    ) -> Conversation:
        """Send turns to an agent; each of its requests must extend the one before.

        `make_agent()` returns or yields `send(text)`, which runs one user turn. Either may be
        async. If `make_agent` takes a `session_id`, the conversation is also resumed in a new
        process. The fake provider calls only the tools that `call` names, on each turn. `say` gives
        the user's turns. `explore=N` has Hypothesis try N further conversations.
        """
        __tracebackhide__ = True
        with outside_a_loop("assert_append_only_async(make_agent)") as invoke:
            return finish(
                self._test.assert_append_only(
                    make_agent, invoke, turns, call, say, explore, options
                )
            )

    async def assert_append_only_async(
        self,
        make_agent: Callable[..., object],
        turns: int = 30,
        *,
        call: Sequence[str] | Mapping[str, Mapping[str, Any] | None] | None = None,
        say: Sequence[str] | None = None,
        explore: int = 0,
        **options: Any,
    ) -> Conversation:
        """`assert_append_only` for async tests: the agent runs in the test's own loop."""
        __tracebackhide__ = True
        with inside_a_loop() as invoke:
            return await self._test.assert_append_only(
                make_agent, invoke, turns, call, say, explore, options
            )

    def observe(self, request: object) -> None:
        """Hand over a prompt or request that the test does not send. It is judged at the end."""
        __tracebackhide__ = True
        try:
            self._test.traffic.observed.append(to_request(request))
        except PromptError as error:
            raise PrefixUnchecked(f"observe() was given no prefix to check: {error}") from None

    @cached_property
    def workspace(self) -> Path:
        """A scratch git repository with one commit, which the git mutations change in place."""
        __tracebackhide__ = True
        git = git_state.executable or shutil.which("git")
        if git is None:
            raise PrefixUnchecked("the workspace needs git, which was not found on PATH")
        # In a commit hook these would send the agent's git to the user's repository.
        environment = pytest.MonkeyPatch()
        self._request.addfinalizer(environment.undo)
        for name in REPOSITORY_VARIABLES:
            environment.delenv(name, raising=False)
        folder = self._request.getfixturevalue("tmp_path_factory").mktemp("workspace")
        repository = Repository(git, folder / "workspace")
        repository.create()
        git_state.adopt(repository.path)
        self._test.workspace = repository.path
        return repository.path
