"""The `prefixguard` fixture."""

import asyncio
import shutil
from collections.abc import Awaitable, Callable
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_prefixguard.guard.errors import PrefixUnchecked
from pytest_prefixguard.mutations.git.interception import interceptor
from pytest_prefixguard.mutations.git.repository import REPOSITORY_VARIABLES, Repository
from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.providers import PromptError, to_request
from pytest_prefixguard.trials.samples import finish

if TYPE_CHECKING:
    from pytest_prefixguard.guard.guarded_test import GuardedTest


class PrefixGuard:
    """Checks that a prompt's prefix stays the same while the world changes around it."""

    def __init__(self, test: "GuardedTest", request: pytest.FixtureRequest) -> None:
        self._test = test
        self._request = request

    def assert_stable(self, render: Callable[[], object], **options: Any) -> Prefix:
        """Call `render()` under each mutation, and raise `PrefixChanged` if the prefix differs.

        `render` returns a prompt or a request, or sends one. It may be async.
        """
        __tracebackhide__ = True
        # One loop for all renders, made only if one is needed; the thread's own is left alone.
        with closing(asyncio.Runner(loop_factory=asyncio.new_event_loop)) as runner:

            async def wait(awaitable: Awaitable[object]) -> object:
                __tracebackhide__ = True
                _refuse_running_loop(awaitable)
                return runner.run(_awaited(awaitable))

            return finish(self._test.assert_stable(render, wait, options))

    async def assert_stable_async(self, render: Callable[[], object], **options: Any) -> Prefix:
        """`assert_stable` for async tests: `render` is awaited in the test's own loop."""
        __tracebackhide__ = True
        return await self._test.assert_stable(render, _awaited, options)

    def observe(self, request: object) -> None:
        """Hand over a prompt or request that the test does not send. It is judged at the end."""
        __tracebackhide__ = True
        try:
            self._test.watch.observed.append(to_request(request))
        except PromptError as error:
            raise PrefixUnchecked(f"observe() was given no prefix to check: {error}") from None

    @cached_property
    def workspace(self) -> Path:
        """A scratch git repository with one commit, which the git mutations change in place."""
        __tracebackhide__ = True
        git = interceptor.router.git if interceptor.router else shutil.which("git")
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
        interceptor.adopt(repository)
        return repository.path


async def _awaited(awaitable: Awaitable[object]) -> object:
    __tracebackhide__ = True
    return await awaitable


def _refuse_running_loop(awaitable: Awaitable[object]) -> None:
    __tracebackhide__ = True
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return
    if asyncio.iscoroutine(awaitable):
        awaitable.close()
    raise pytest.UsageError("in an async test, use `await prefixguard.assert_stable_async(render)`")
