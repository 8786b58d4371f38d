"""Run a job in as few children as possible, and turn their records into verdicts.

Two children are enough for a stable prefix. One applies the mutations around each render. The
other, the probe, starts with every mutation that can apply from the start. More processes are
started, and compared with each other, only if those two disagree or the code uses randomness.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.trials.options import Options
from pytest_prefixguard.trials.parent.pool import Pool
from pytest_prefixguard.trials.parent.restarts import Restarted
from pytest_prefixguard.trials.protocol import (
    WHOLE_TEST,
    CheckRecord,
    FirstRun,
    Handover,
    Job,
    Restart,
    RestartPlan,
    TestKey,
    TestRecord,
)
from pytest_prefixguard.trials.results import Verdict

_Checks = list[tuple[TestKey, int, CheckRecord]]


@dataclass
class TestResult:
    """What the children found out about one test."""

    verdicts: dict[int, Verdict] = field(default_factory=dict)
    first_runs: dict[int, FirstRun] = field(default_factory=dict)
    heads: tuple[Prefix, ...] = ()
    """What the whole test sent and observed in a child."""
    error: str = ""
    """Why checks may be missing."""
    is_lost: bool = False


@dataclass
class Coordinator:
    pool: Pool
    usual_plan: RestartPlan | None
    """The restart plan for the session's own options."""
    writable: tuple[str, ...]

    def run(self, job: Job) -> dict[TestKey, TestResult]:
        self.pool.include(job.tests)
        self.pool.start_early(None, self.writable)
        if self.usual_plan:
            self.pool.start_early(self._probe(self.usual_plan), self.writable)
        records = self.pool.run(None, self.writable, job)
        checks = [(t, index, c) for t, each in records.items() for index, c in each.checks.items()]
        known = defaultdict(dict, {test: dict(each) for test, each in job.known.items()})
        for test, index, check in checks:
            known[test][index] = check.verdict
        for plan in dict.fromkeys(check.plan for _, _, check in checks if check.plan):
            planned = [each for each in checks if each[2].plan == plan]
            self._restart(plan, planned, replace(job, known=dict(known)), records)
        paused = [each for each in checks if each[2].handover and not each[2].verdict.failed]
        for varied in dict.fromkeys(
            check.handover.varied for _, _, check in paused if check.handover
        ):
            alike = [
                each for each in paused if each[2].handover and each[2].handover.varied == varied
            ]
            self._resume(varied, alike, replace(job, known=dict(known)))
        return {
            test: self._result(test, records.get(test, TestRecord()), job) for test in job.tests
        }

    def _probe(self, plan: RestartPlan) -> Restart:
        """Describe the probe for a plan. One probe serves every check that only skips mutations."""
        varied = plan.varied | (self.usual_plan.varied if self.usual_plan else frozenset())
        return Restart(1, varied, is_probe=True)

    def _restart(
        self, plan: RestartPlan, checks: _Checks, job: Job, records: dict[TestKey, TestRecord]
    ) -> None:
        moments = {test: record.moments for test, record in records.items()}
        probe_job = replace(job, tests=_tests_of(checks), moments=moments)
        probed = Restarted([records, self.pool.run(self._probe(plan), self.writable, probe_job)])
        seen: _Checks = []
        unsure: _Checks = []
        for each in checks:
            if plan.processes > Options.restarts or probed.may_be_chance(*each[:2]):
                unsure.append(each)
            elif probed.finding(*each):
                seen.append(each)
        # A date that turns over in the probe's hour does not turn over in the second window.
        self._settle(plan._replace(processes=2), seen, job, window=1)
        self._settle(plan, self._settle(plan, unsure, job, window=1, doubts_dates=True), job, 0)

    def _resume(self, varied: frozenset[str], checks: _Checks, job: Job) -> None:
        """Resume conversations in the probe, which is a new process and has the tests imported."""
        handovers: dict[TestKey, dict[int, Handover]] = defaultdict(dict)
        for test, index, check in checks:
            assert check.handover
            handovers[test][index] = check.handover
        job = replace(job, tests=_tests_of(checks), handovers=dict(handovers))
        records = self.pool.run(Restart(1, varied, is_probe=True), self.writable, job)
        for test, index, check in checks:
            record = records.get(test, TestRecord())
            if index not in record.checks:
                why = record.error or "it took another path"
                check.verdict = Verdict(problem=f"a new process could not resume the test: {why}")
            elif (resumed := record.checks[index].verdict).failed:
                check.verdict = resumed
            else:
                check.verdict = replace(
                    check.verdict, remarks=check.verdict.remarks + resumed.remarks
                )

    def _settle(
        self, plan: RestartPlan, checks: _Checks, job: Job, window: int, doubts_dates: bool = False
    ) -> _Checks:
        """Add what fresh processes show to each verdict. Returns those that may be a date."""
        job = replace(job, tests=_tests_of(checks))
        restarts = [Restart(process, plan.varied, window) for process in range(plan.processes)]
        restarted = Restarted([self.pool.run(restart, self.writable, job) for restart in restarts])
        doubtful: _Checks = []
        for test, index, check in checks:
            is_unchecked = test in self.pool.lost or check.verdict.problem
            if is_unchecked or not (found := restarted.finding(test, index, check)):
                continue
            may_be_date = "clock" in plan.varied and restarted.may_be_midnight(test, index)
            if doubts_dates and found.difference and may_be_date:
                doubtful.append((test, index, check))
            else:
                check.verdict = replace(check.verdict, findings=(*check.verdict.findings, found))
        return doubtful

    def _result(self, test: TestKey, record: TestRecord, job: Job) -> TestResult:
        loss = self.pool.lost.get(test)
        verdicts = {index: check.verdict for index, check in record.checks.items()}
        if loss:
            verdicts = {i: v if v.failed else Verdict(problem=loss) for i, v in verdicts.items()}
        heads = record.checks[WHOLE_TEST].sample.prefixes if WHOLE_TEST in record.checks else ()
        verdicts |= job.known.get(test, {})
        return TestResult(verdicts, record.first_runs, heads, loss or record.error, bool(loss))


def _tests_of(checks: _Checks) -> list[TestKey]:
    return list(dict.fromkeys(test for test, _, _ in checks))
