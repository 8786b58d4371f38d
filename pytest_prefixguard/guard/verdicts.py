"""The checker of the user's own process, which mutates nothing and asks children for verdicts."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import pytest

from pytest_prefixguard import terms
from pytest_prefixguard.guard.children import Children
from pytest_prefixguard.guard.settings import marker_options
from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.prefix.excerpt import excerpt
from pytest_prefixguard.sandbox.folder_changes import apply_changes
from pytest_prefixguard.trials.append_only import audit_conversation
from pytest_prefixguard.trials.check import TRAFFIC, Check
from pytest_prefixguard.trials.options import Options
from pytest_prefixguard.trials.parent.coordinator import TestResult
from pytest_prefixguard.trials.protocol import WHOLE_TEST, FirstRun, Job, TestKey
from pytest_prefixguard.trials.pytest_internals import key_of
from pytest_prefixguard.trials.results import Verdict
from pytest_prefixguard.trials.unreached import first_unreached


class ParentChecker:
    def __init__(self, children: Children, options: Options, *, is_off: bool) -> None:
        self.results: dict[TestKey, TestResult] = {}
        self._children, self._options, self._is_off = children, options, is_off
        self._whole_tests: dict[pytest.Item, TestResult] = {}
        self._writable: dict[TestKey, tuple[str, ...]] = {}

    def run_checks(self, items: Sequence[pytest.Item]) -> None:
        """Run the fixture's checks in children, before the tests that need their verdicts."""
        # The order of the source, whatever order the parent will take.
        ordered = sorted(items, key=lambda item: (item.path, item.location[1] or 0))
        for writable, group in self._by_writable(ordered).items():
            tests = list(dict.fromkeys(map(key_of, group)))
            self.results |= self._children.run(Job(tests, whole_tests=False), writable)

    def run_whole_tests(self, items: Sequence[pytest.Item]) -> None:
        """Run marked tests in children, after the tests' own runs, whose responses they replay."""
        for writable, group in self._by_writable(items).items():
            keys = {key_of(item): item for item in group}
            known = {key: self.results[key].verdicts for key in keys if key in self.results}
            responses = {key: item.stash[TRAFFIC].responses for key, item in keys.items()}
            results = self._children.run(Job(list(keys), True, known, responses), writable)
            self._whole_tests |= {item: results[key_of(item)] for item in group}

    def _by_writable(
        self, items: Sequence[pytest.Item]
    ) -> dict[tuple[str, ...], list[pytest.Item]]:
        groups = defaultdict(list)
        for item in items:
            try:
                writable = marker_options(self._options, item).writable
            except pytest.UsageError:  # the test's own run reports it
                writable = ()
            groups[self._writable.setdefault(key_of(item), writable)].append(item)
        return groups

    async def run_check(
        self, item: pytest.Item, check: Check
    ) -> tuple[tuple[Prefix, ...], Verdict]:
        __tracebackhide__ = True
        if self._is_off and not check.conversation_check:
            prefixes = await check.render()
            return prefixes, Verdict(
                in_run=check.sharing.finding(check.options) if check.sharing else None
            )
        result = self._result_with(item, check)
        verdict = result.verdicts.get(check.index) or _missing(result)
        first_run = result.first_runs.get(check.index)
        if first_run is None or (first_run.side_effect and not first_run.prefixes):
            return (Prefix(),), verdict
        if first_run.side_effect:
            _adopt(item, check, first_run)
        prefixes = first_run.prefixes or await check.render()
        if self._is_off and check.conversation_check and check.conversation_check.conversation:
            verdict = Verdict(
                in_run=audit_conversation(
                    check.conversation_check.conversation, check.options
                ).finding
            )
        return prefixes, verdict

    def _result_with(self, item: pytest.Item, check: Check) -> TestResult:
        """Return the children's result. Run them again if they missed the check."""
        test, responses = key_of(item), item.stash[TRAFFIC].responses
        result = self.results.get(test)
        if result is None or (
            check.index not in result.verdicts
            and not result.is_lost
            and (
                # They stop short in a test that expects a failure which only restarts show.
                any(verdict.failed for verdict in result.verdicts.values())
                or check.options.writable != self._writable.get(test, ())
                or responses
            )
        ):
            self._writable[test] = check.options.writable
            known = {test: result.verdicts} if result else {}
            job = Job([test], whole_tests=False, known=known, responses={test: responses})
            result = self.results[test] = self._children.run(job, check.options.writable)[test]
        return result

    def whole_test(self, item: pytest.Item) -> Verdict:
        if self._is_off:
            return Verdict()
        if item not in self._whole_tests:
            self.run_whole_tests([item])
        result, traffic = self._whole_tests.pop(item), item.stash[TRAFFIC]
        verdict = result.verdicts.get(WHOLE_TEST) or _missing(result)
        options = traffic.options
        own = [head.without(options.allow).masked(options.mask) for head in traffic.heads()]
        if verdict.failed or (unreached := first_unreached(own, result.heads)) is None:
            return verdict
        opening = excerpt(unreached.masked(options.forbid).text.partition("\n")[0])
        return replace(
            verdict,
            problem=f"the test's own run sent a prefix that no mutated run sent ({opening}): "
            f"{result.error or 'in a child process, the test took another path'}",
        )


def _missing(result: TestResult) -> Verdict:
    if result.is_lost or (terms.IS_COMMAND and result.error):
        return Verdict(problem=result.error)
    return Verdict(
        problem="the test did not get to this check in a child process, where mutations run: "
        f"{result.error or 'it took another path'}"
    )


def _adopt(item: pytest.Item, check: Check, first_run: FirstRun) -> None:
    """Take over what the child's run left for the test, without running the agent here."""
    if check.conversation_check:
        check.conversation_check.conversation = first_run.conversation
    for name, folder in check.temporary_folders().items():
        apply_changes(first_run.files.get(name, []), folder)
    note = (
        f"The agent {first_run.side_effect} while a fake provider answers, so it ran only in a "
        "copy of the project. Its files under tmp_path were brought back; its objects were not."
    )
    item.add_report_section("call", "prefixguard", note + os.linesep)
