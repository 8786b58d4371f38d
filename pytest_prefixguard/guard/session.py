"""The plugin's state for one pytest session, in the user's process or in a child."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pytest

from pytest_prefixguard.guard.children import Children
from pytest_prefixguard.guard.errors import PrefixChanged, PrefixUnchecked
from pytest_prefixguard.guard.fixture import PrefixGuard
from pytest_prefixguard.guard.guarded_test import GuardedTest
from pytest_prefixguard.guard.held_reports import amend
from pytest_prefixguard.guard.notes import junit_properties
from pytest_prefixguard.guard.schedule import Schedule
from pytest_prefixguard.guard.settings import session_options
from pytest_prefixguard.guard.verdicts import ParentChecker
from pytest_prefixguard.trials.check import CHILD, TRAFFIC
from pytest_prefixguard.trials.pytest_internals import has_own_outcome

_RUNS_NO_TEST = ("collectonly", "setuponly", "setupplan")
_OUR_ERRORS = (PrefixChanged, PrefixUnchecked, pytest.UsageError)


class GuardSession:
    def __init__(
        self,
        config: pytest.Config,
        environ: dict[str, str],
        path: list[str],
        shared: str | None = None,
    ) -> None:
        self._options = session_options(config)
        self._child = config.stash.get(CHILD, None)
        self._children = Children(config, self._options, environ, path)
        self._parent_checker = ParentChecker(
            self._children, self._options, is_off=config.option.prefixguard_off
        )
        self._schedule: Schedule | None = None
        self._search_path = environ.get("PATH", os.defpath)
        self._shared = shared
        self._running: dict[pytest.Item, GuardedTest] = {}
        self._awaiting_verdict: dict[pytest.Item, GuardedTest] = {}
        config.add_cleanup(self._close_all)

    @contextmanager
    def running(self, session: pytest.Session, items: Sequence[pytest.Item]) -> Iterator[None]:
        """Around pytest's loop over the tests, of which `items` are guarded."""
        option = session.config.option
        will_stop = session.testsfailed and not option.continue_on_collection_errors
        runs_no_test = will_stop or any(getattr(option, name, False) for name in _RUNS_NO_TEST)
        items = [item for item in items if not item.get_closest_marker("skip")]
        if self._child or runs_no_test or option.prefixguard_off or not items:
            yield
            return
        self._schedule = Schedule(session, self._children, self._parent_checker, self._conclude)
        try:
            self._schedule.begin(items, self._shared)
            yield
            self._schedule.finish()
        except (session.Failed, session.Interrupted, pytest.exit.Exception):
            self._schedule.finish()
            raise
        finally:
            self._children.close()

    def fixture(self, request: pytest.FixtureRequest) -> PrefixGuard:
        return PrefixGuard(self.guard(request.node), request)

    def guard(self, item: pytest.Item) -> GuardedTest:
        if item not in self._running:
            checker = self._child or self._parent_checker
            self._running[item] = GuardedTest(item, self._options, checker, self._search_path)
        return self._running[item]

    def before_call(self, item: pytest.Item) -> None:
        __tracebackhide__ = True
        if test := self._running.get(item):
            test.before_call()

    def after_call(self, item: pytest.Item) -> None:
        __tracebackhide__ = True
        if not (test := self._running.get(item)) or has_own_outcome(item):
            return
        if self._schedule and test.needs_children():
            test.stop_watching()
            self._awaiting_verdict[item] = test
            self._schedule.held.hold(item)
        else:
            test.after_call()

    def annotate(
        self, item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport
    ) -> None:
        if item not in self._running:
            return
        if call.when == "teardown":
            self._running.pop(item).close()
            if not self._child and item not in self._awaiting_verdict:
                del item.stash[TRAFFIC]
        elif call.when == "call":
            self._add_notes(item, self._running[item], call, report)

    def _conclude(self, item: pytest.Item, reports: list[pytest.TestReport]) -> None:
        test = self._awaiting_verdict.pop(item)
        for report in reports:
            if report.when == "call" and not _has_failed_already(report):
                self._add_notes(item, test, amend(item, report, test.after_call), report)
            report.user_properties = list(item.user_properties)
        del item.stash[TRAFFIC]

    def _add_notes(
        self,
        item: pytest.Item,
        test: GuardedTest,
        call: pytest.CallInfo[None],
        report: pytest.TestReport,
    ) -> None:
        vars(report)["prefixguard"] = test.notes
        if not self._child:
            # Each subtest and each rerun reports a call of its own.
            others = [p for p in item.user_properties if not str(p[0]).startswith("prefixguard.")]
            item.user_properties[:] = [*others, *junit_properties(test.notes)]
        error = call.excinfo
        if error and report.failed and error.errisinstance(_OUR_ERRORS):
            in_test = any(entry.path == item.path for entry in error.traceback)
            if not in_test:  # the marker's failure has no frame worth showing
                report.longrepr = error.getrepr(style="no", chain=False)

    def _close_all(self) -> None:
        while self._running:
            self._running.popitem()[1].close()
        self._children.close()


def _has_failed_already(report: pytest.TestReport) -> bool:
    """Whether another plugin has failed the test. A strict xfail still waits for our verdict."""
    return report.failed and not str(report.longrepr).startswith("[XPASS(strict)]")
