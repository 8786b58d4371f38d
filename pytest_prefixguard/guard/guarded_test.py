"""One run of one guarded test: its checks, and their verdicts turned into failures."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pytest

from pytest_prefixguard.capture import Capture, Mode
from pytest_prefixguard.guard import settings
from pytest_prefixguard.guard.errors import PrefixUnchecked
from pytest_prefixguard.guard.failure_text import FailureText
from pytest_prefixguard.guard.fixture import PrefixGuard
from pytest_prefixguard.guard.rendering import (
    Wait,
    refuse_unreadable,
    rendered,
    sent_nothing,
    source_of,
)
from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.trials.examiner import WATCH, Check, Examiner, Watch
from pytest_prefixguard.trials.options import Options
from pytest_prefixguard.trials.records import Verdict


class GuardedTest:
    def __init__(self, item: pytest.Item, options: Options, examiner: Examiner, path: str) -> None:
        self.notes: list[dict[str, Any]] = []
        """For the summary: plain data on each check, which xdist can carry."""
        self._item = item
        self._examiner = examiner
        self._search_path = path
        self._checks = 0
        self._bad_marker: pytest.UsageError | None = None
        try:
            options = settings.marker_options(options, item)
        except pytest.UsageError as error:
            self._bad_marker = error
        self.watch = Watch(options, source_of(getattr(item, "function", None)))
        item.stash[WATCH] = self.watch
        self._capture: Capture | None = None
        if item.get_closest_marker("prefixguard"):
            self._capture = Capture(Mode.FAKE if options.fake else Mode.OBSERVE).__enter__()
            self.watch.sent = self._capture.requests

    def close(self) -> None:
        if self._capture:
            self._capture.__exit__()

    def fixture(self, request: pytest.FixtureRequest) -> PrefixGuard:
        return PrefixGuard(self, request)

    def before_call(self) -> None:
        __tracebackhide__ = True
        if self._bad_marker:
            raise self._bad_marker

    async def assert_stable(
        self, render: Callable[[], object], wait: Wait, given: Mapping[str, Any]
    ) -> Prefix:
        __tracebackhide__ = True
        if not callable(render):
            raise pytest.UsageError(
                f"assert_stable needs a function to call under each mutation, and got "
                f"{type(render).__name__}; pass `build`, or `lambda: build(...)`"
            )
        options = settings.updated(self.watch.options, given, "assert_stable")
        check = Check(self._checks, options, source_of(render), lambda: rendered(render, wait))
        self._checks += 1
        note = self._begin(options)
        prefixes, verdict = await self._examiner.examine(self._item, check)
        self._conclude(note, options, prefixes, verdict)
        return prefixes[0]

    def after_call(self) -> None:
        """Judge what the test sent and observed."""
        __tracebackhide__ = True
        heads = self.watch.heads()
        if self._capture:
            refuse_unreadable(self._capture)
        # A marker may be there only to give options to the fixture's checks.
        if not heads and not self.watch.observed and (self._checks or not self._capture):
            return
        note = self._begin(self.watch.options)
        if not heads:
            raise PrefixUnchecked(f"no prefix to check: {self._why_nothing()}")
        self._conclude(note, self.watch.options, heads, self._examiner.whole_test(self._item))

    def _why_nothing(self) -> str:
        if self.watch.sent or self.watch.observed or not self._capture:
            return "the test's requests have no tools and no system prompt"
        return (
            f"the test {sent_nothing(self._capture)} and observed none. Requests are seen in "
            "httpx and httpx2; if the test mocks the SDK itself or uses another HTTP library, "
            "hand the request to prefixguard.observe()"
        )

    def _begin(self, options: Options) -> dict[str, Any]:
        __tracebackhide__ = True
        note = {"outcome": "unchecked", "skip": options.skip, "allow": options.allow}
        self.notes.append(note)
        if not options.active and not options.forbid:
            raise pytest.UsageError("no mutation is left to run, so nothing would be checked")
        need_git = [mutation.name for mutation in options.active if mutation.needs_git]
        if need_git and not shutil.which("git", path=self._search_path):
            raise PrefixUnchecked(
                f"git was not found on PATH, and {', '.join(need_git)} cannot run without it; "
                "install git, or leave them out with skip="
            )
        return note

    def _conclude(
        self, note: dict[str, Any], options: Options, prefixes: Sequence[Prefix], verdict: Verdict
    ) -> None:
        __tracebackhide__ = True
        text = FailureText(self._item)
        note.update(tokens=prefixes[0].tokens, untouched=list(verdict.untouched))
        for pattern in options.forbid:
            if found := next(filter(None, (prefix.find(pattern) for prefix in prefixes)), None):
                note.update(outcome="changed", mutations=["forbid"])
                raise text.forbidden(pattern.pattern, found)
        if verdict.failed:
            error = text.failure(verdict, len(options.active))
            if not isinstance(error, PrefixUnchecked):
                note.update(outcome="changed", mutations=[f.mutation for f in verdict.findings])
            raise error
        note["outcome"] = "stable"
