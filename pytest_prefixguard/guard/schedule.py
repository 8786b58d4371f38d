"""When children run: at moments when none of the user's fixtures is set up in this process.

Two processes that set up the same fixture at once would share its database or its container.
"""

import pickle
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from pathlib import Path

import pytest

from pytest_prefixguard.atomic import write_atomically
from pytest_prefixguard.guard.children import Children
from pytest_prefixguard.guard.held_reports import HeldReports
from pytest_prefixguard.guard.verdicts import ParentChecker
from pytest_prefixguard.trials.fixture_scopes import WideFixtures, uses_wide_fixture
from pytest_prefixguard.trials.pytest_internals import key_of, tear_down_until


class Schedule:
    """A pytest plugin. A test that pytest never gets to, as after `-x`, is not run in a child."""

    def __init__(
        self,
        session: pytest.Session,
        children: Children,
        checker: ParentChecker,
        conclude: Callable[[pytest.Item, list[pytest.TestReport]], None],
    ) -> None:
        self.held = HeldReports(session.config)
        self._session, self._children, self._parent_checker, self._conclude = (
            session,
            children,
            checker,
            conclude,
        )
        self._fixtures = WideFixtures()
        self._waiting: dict[object, list[pytest.Item]] = {}
        """The tests that use the fixture, by their function, until the children have run them."""
        for plugin in (self, self._fixtures):
            session.config.pluginmanager.register(plugin)

    def begin(self, items: Sequence[pytest.Item], shared: str | None) -> None:
        self._children.expected_tests = list({item.path: key_of(item) for item in items}.values())
        for item in items:
            if "prefixguard" in getattr(item, "fixturenames", ()):
                self._waiting.setdefault(_function_of(item), []).append(item)
        if shared and Path(shared).is_dir():  # a worker may be on another machine
            self._begin_as_worker(Path(shared))
        else:
            self._children.take_snapshot()

    def _begin_as_worker(self, shared: Path) -> None:
        """Run the checks under xdist.

        A worker cannot know which tests it will get, so the first worker runs the checks for all.
        """
        from locket import lock_file

        stored = shared / "results"
        with lock_file(str(shared / "lock")):
            if stored.exists():
                self._children.snapshot, self._parent_checker.results = pickle.loads(
                    stored.read_bytes()
                )
                self._waiting.clear()
                return
            self._children.take_snapshot(shared)
            self._run_checks(list(self._waiting))
            with suppress(OSError):  # on a full disk, each worker finds out for itself
                write_atomically(
                    stored, pickle.dumps((self._children.snapshot, self._parent_checker.results))
                )

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        if self._waiting:
            is_last_chance = uses_wide_fixture(item)
            self._run_checks(list(self._waiting) if is_last_chance else [_function_of(item)])
        result = yield
        if not self._fixtures.alive:
            self._release()
        return result

    def finish(self) -> None:
        """Conclude the waiting tests, if the session stops early with fixtures still set up."""
        if self.held.items:
            tear_down_until(self._session, None)
            self._release()

    def _run_checks(self, functions: list[object]) -> None:
        if items := [item for function in functions for item in self._waiting.pop(function, ())]:
            self._parent_checker.run_checks(items)

    def _release(self) -> None:
        if items := list(self.held.items.values()):
            self._parent_checker.run_whole_tests(items)
        for item in items:
            self._conclude(item, self.held.reports_of(item))
            self.held.release(item)


def _function_of(item: pytest.Item) -> object:
    return item.parent, getattr(item, "originalname", item.name)
