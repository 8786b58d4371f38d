"""In the parent: run the children over the guarded tests, and boil their records down.

Children start up side by side, but run tests one after another, since fixtures may bind ports.
"""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace

from pytest_prefixguard.mutations.clock import DAY
from pytest_prefixguard.trials.launch import Child
from pytest_prefixguard.trials.records import (
    CheckRecord,
    ChildLost,
    Finding,
    Orders,
    Restart,
    RestartPlan,
    Setup,
    TestKey,
    TestRecord,
    Verdict,
    Verdicts,
)
from pytest_prefixguard.trials.restarts import Restarted
from pytest_prefixguard.trials.source_blame import with_history_blame, with_source_blame

_MOST_WAITING = 4
_LEAST_START_UP_SECONDS = 60
_Checks = list[tuple[TestKey, int, CheckRecord]]


@dataclass
class Outcome:
    """What the children found out about one test."""

    verdicts: dict[int, Verdict] = field(default_factory=dict)
    error: str = ""
    """Why checks may be missing."""
    is_lost: bool = False
    """It took a child down, so no other runs it."""


def tomorrow() -> int:
    return (int(time.time()) // DAY + 1) * DAY


@dataclass
class Round:
    setup: Setup
    environ: Mapping[str, str]
    path: Sequence[str]
    timeout: float
    _outcomes: dict[TestKey, Outcome] = field(default_factory=lambda: defaultdict(Outcome))
    _waiting: dict[Restart | None, Child] = field(default_factory=dict)
    _files: dict[object, list[str]] = field(default_factory=dict)
    _children: ExitStack = field(default_factory=ExitStack)

    def run(
        self, tests: list[TestKey], known: Verdicts, likely_plan: RestartPlan | None
    ) -> dict[TestKey, Outcome]:
        with self._children:
            self._start_early([None, *(_births(likely_plan) if likely_plan else ())], tests)
            checks: _Checks = []
            for test, record in self._records(None, tests, known).items():
                self._outcomes[test].error = record.error
                checks += [(test, index, check) for index, check in record.checks.items()]
            for plan in dict.fromkeys(check.plan for _, _, check in checks if check.plan):
                planned = [each for each in checks if each[2].plan == plan]
                self._restart(plan, planned, self._verdicts(checks, known))
        for _, _, check in checks:
            findings = [
                with_source_blame(finding, check.source, self.setup.project)
                for finding in check.verdict.findings
            ]
            lapse = check.verdict.lapse
            lapse = lapse and with_history_blame(lapse, check.source, self.setup.project)
            check.verdict = replace(check.verdict, findings=tuple(findings), lapse=lapse)
        for test, verdicts in self._verdicts(checks, known).items():
            outcome = self._outcomes[test]
            outcome.verdicts = {
                index: Verdict(problem=outcome.error) if outcome.is_lost and not v.failed else v
                for index, v in verdicts.items()
            }
        return {test: self._outcomes[test] for test in tests}

    def _verdicts(self, checks: _Checks, known: Verdicts) -> Verdicts:
        verdicts: Verdicts = defaultdict(dict)
        for test, index, check in checks:
            verdicts[test][index] = check.verdict
        return {test: verdicts[test] | known.get(test, {}) for test in {*verdicts, *known}}

    def _restart(
        self, plan: RestartPlan, checks: _Checks, known: Verdicts, window: int = 0
    ) -> None:
        tests = list(dict.fromkeys(test for test, _, _ in checks))
        births = _births(plan, window)
        if births[0] not in self._waiting:
            self._files.pop(births[0], None)
        self._start_early(births, tests)
        restarted = Restarted([self._records(born, tests, known) for born in births])
        doubtful: _Checks = []
        for test, index, check in checks:
            if self._outcomes[test].is_lost or not (found := restarted.finding(test, index, check)):
                continue
            could_be_a_date = "clock" in plan.varied and restarted.may_be_midnight(test, index)
            if window == 0 and found.difference and could_be_a_date:
                doubtful.append((test, index, check))
            else:
                kept = [each for each in check.verdict.findings if not _is_replaced(each, found)]
                check.verdict = replace(check.verdict, findings=(*kept, found))
        if doubtful:
            self._restart(plan, doubtful, known, window=1)

    def _start_early(self, births: Sequence[Restart | None], tests: list[TestKey]) -> None:
        for born in births[: _MOST_WAITING + 1]:
            if born not in self._waiting:
                with suppress(ChildLost):  # it is tried again when its turn comes
                    self._waiting[born] = self._start(born, tests)

    def _start(self, born: Restart | None, tests: list[TestKey]) -> Child:
        # Processes that will be compared must import the same modules, and need no others.
        needed = list(dict.fromkeys(test.path for test in tests))
        files = self._files.setdefault(born and born._replace(process=0), needed)
        child = Child(replace(self.setup, restart=born, files=files), self.environ, self.path)
        self._children.callback(child.close)
        return child

    def _records(
        self, born: Restart | None, tests: list[TestKey], known: Verdicts
    ) -> dict[TestKey, TestRecord]:
        """Run the tests in one child. If a test takes it down, the rest go on in another."""
        records: dict[TestKey, TestRecord] = {}
        while left := [t for t in tests if t not in records and not self._outcomes[t].is_lost]:
            at_stake = left
            try:
                child = self._waiting.pop(born, None) or self._start(born, tests)
                # Closed before the next one runs, as it may hold a port until it ends.
                with closing(child):
                    child.receive(max(self.timeout, _LEAST_START_UP_SECONDS))
                    child.send(Orders(left, {test: known[test] for test in left if test in known}))
                    for test in left:
                        at_stake = [test]
                        record = child.receive(self.timeout)
                        assert isinstance(record, TestRecord)
                        records[test] = record
                    at_stake = []
                    child.receive(self.timeout)
            except ChildLost as loss:
                for test in at_stake:
                    self._outcomes[test] = Outcome(error=str(loss), is_lost=True)
        return records


def _is_replaced(earlier: Finding, later: Finding) -> bool:
    a, b = earlier.difference, later.difference
    return earlier.is_inferred and bool(a and b and (a.block, a.line) == (b.block, b.line))


def _births(plan: RestartPlan, window: int = 0) -> list[Restart]:
    return [Restart(process, plan.varied, window) for process in range(plan.processes)]
