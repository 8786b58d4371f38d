"""The children of a session. Each imports the tests once, and then does one job after another.

Children may start up side by side, but only one of them runs a test at any time.
"""

from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace

from pytest_prefixguard.trials.parent.process import Child, Launcher
from pytest_prefixguard.trials.protocol import ChildLost, Job, Restart, Setup, TestKey, TestRecord

_LEAST_START_UP_SECONDS = 60
_Kind = tuple[Restart | None, tuple[str, ...]]
"""The mutations that a child started with, and the paths that it may write."""


class Pool:
    def __init__(
        self, setup: Setup, launcher: Launcher, timeout: float, on_test: Callable[[TestKey], None]
    ) -> None:
        self.lost: dict[TestKey, str] = {}
        """The tests that took a child down, which no other child runs, each with the reason."""
        self._setup, self._launcher, self._timeout = setup, launcher, timeout
        self._on_test = on_test
        self._children: dict[_Kind, Child] = {}

    def include(self, tests: Iterable[TestKey]) -> None:
        """Add the tests' files, and restart the children if any is new.

        Processes that are compared must have imported the same files.
        """
        files = tuple(dict.fromkeys([*self._setup.files, *(test.path for test in tests)]))
        if files != self._setup.files:
            self.close()
            self._setup = replace(self._setup, files=files)

    def start_early(self, restart: Restart | None, writable: tuple[str, ...]) -> None:
        with suppress(ChildLost):  # it is tried again when its turn comes
            self._child((restart, writable)).start()

    def run(
        self, restart: Restart | None, writable: tuple[str, ...], job: Job
    ) -> dict[TestKey, TestRecord]:
        """Run a job. If a test crashes its child, the rest of the job continues in another."""
        records: dict[TestKey, TestRecord] = {}
        while left := [test for test in job.tests if test not in records and test not in self.lost]:
            at_stake = left
            try:
                child = self._child((restart, writable))
                with child.at_its_path():
                    child.start()
                    if not child.is_idle:
                        child.receive(max(self._timeout, _LEAST_START_UP_SECONDS))
                    child.send(replace(job, tests=left))
                    for test in left:
                        at_stake = [test]
                        self._on_test(test)
                        record = child.receive(self._timeout)
                        assert isinstance(record, TestRecord)
                        records[test] = record
                    at_stake = []
                    child.receive(self._timeout)
            except ChildLost as loss:
                self.lost |= dict.fromkeys(at_stake, str(loss))
                if lost_child := self._children.pop((restart, writable), None):
                    lost_child.close()
        return records

    def close(self) -> None:
        children, self._children = list(self._children.values()), {}
        with ExitStack() as stack:
            for child in children:
                stack.callback(child.close)
                if not child.shares_its_path:
                    child.ask_to_stop()

    def _child(self, kind: _Kind) -> Child:
        if kind not in self._children:
            setup = replace(self._setup, restart=kind[0], writable=kind[1])
            self._children[kind] = Child(setup, self._launcher)
        return self._children[kind]
