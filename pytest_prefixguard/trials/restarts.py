"""Compare what fresh processes rendered, and work out what kind of value set them apart."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from pytest_prefixguard.mutations.catalog import BUILT_IN
from pytest_prefixguard.mutations.restart import MUTATION, time_offset
from pytest_prefixguard.prefix import Difference
from pytest_prefixguard.trials import blame, comparing
from pytest_prefixguard.trials.options import Options
from pytest_prefixguard.trials.records import (
    CheckRecord,
    Finding,
    Origin,
    RestartPlan,
    Sample,
    TestKey,
    TestRecord,
)

_ALWAYS_VARIED = {name for name, m in BUILT_IN.items() if m.default and m.restarts} | {"clock"}
_A_TIME = re.compile(r"\d:\d\d|\b\d{10}(\d{3})?\b|\dT\d\d|\d ?[AP]M\b")


def plan_for(options: Options) -> RestartPlan | None:
    if not options.uses("restart"):
        return None
    chosen = {mutation.name for mutation in options.active if mutation.restarts}
    varied = (_ALWAYS_VARIED | chosen) - options.skip.keys()
    return RestartPlan(max(options.restarts, 2), frozenset(varied))


@dataclass
class Restarted:
    """Each process's records of the tests that share a plan."""

    processes: Sequence[dict[TestKey, TestRecord]]

    def samples(self, test: TestKey, index: int) -> list[Sample]:
        records = [process[test] for process in self.processes if test in process]
        return [
            record.checks[index].sample
            if index in record.checks
            else Sample(error=record.error or "the test did not reach this check")
            for record in records
        ]

    def finding(self, test: TestKey, index: int, check: CheckRecord) -> Finding | None:
        """What differs that the check's other findings do not explain."""
        first, *others = samples = self.samples(test, index)
        changed = [
            other
            for other in others
            if comparing.unexplained(comparing.spans(first, other), check.explained)
        ]
        if changed and not self._are_shuffled_siblings(test):
            difference = comparing.difference(first, changed[0], ignoring=check.explained)
            assert difference
            advice, kinds = _kind(samples, changed[0], difference)
            guesses = blame.guess(changed[0], kinds)
            origins = tuple(Origin(origin.read, probable=True) for origin in guesses)
            return Finding(MUTATION.name, MUTATION.when, advice, difference, origins=origins)
        # An error that every run has, after sending, is the test's answer to the fake provider.
        raised = [sample for sample in samples if comparing.raises_anew(check.sample, sample)]
        if raised and not check.verdict.failed:
            origins = blame.raiser(raised[0])
            return Finding(MUTATION.name, MUTATION.when, "", None, raised[0].error, origins)
        return None

    def may_be_midnight(self, test: TestKey, index: int) -> bool:
        """Whether all before some moment agree, and all after it, as they would on a date."""
        samples = self.samples(test, index)
        in_time = [samples[n].prefixes for n in sorted(range(len(samples)), key=time_offset)]
        return sum(a != b for a, b in pairwise(in_time)) == 1

    def _are_shuffled_siblings(self, test: TestKey) -> bool:
        """Parameters or a loop taken from a set give each process the same checks, reordered."""
        tallies = [
            Counter(
                (check.source, check.sample.prefixes)
                for key, record in process.items()
                if (key.path, key.function) == (test.path, test.function)
                for check in record.checks.values()
            )
            for process in self.processes
        ]
        return all(tally == tallies[0] for tally in tallies)


def _kind(samples: list[Sample], other: Sample, difference: Difference) -> tuple[str, set[str]]:
    """The advice that fits, and the kinds of read to suspect."""
    apart = {n % 4 for n, sample in enumerate(samples) if comparing.differs(samples[0], sample)}
    all_differ = len({sample.prefixes for sample in samples}) == len(samples)
    was_read = {read.kind for read in other.reads}
    near = difference.after[max(0, difference.column - 20) : difference.column + 20]

    def follows(name: str) -> bool:
        mutation = BUILT_IN[name]
        return apart == set(mutation.restarts) and bool(mutation.reads & was_read)

    if follows("listing-order"):
        return "listing-order", {"listing"}
    if comparing.is_reordering(samples[0], other, difference):
        return "set-order", set()
    if follows("git-dirty") or follows("git-commit") or follows("git-branch"):
        return "env-in-prefix", {"git"}
    if _A_TIME.search(near):
        return "clock-in-prefix", {"clock"}
    if all_differ and was_read & {"pid", "entropy", "draw"}:
        shows_pid = other.pid and re.search(rf"\b{other.pid}\b", difference.after)
        return "id-in-prefix", {"pid"} if shows_pid else {"entropy", "draw"}
    return "", {"git", "clock", "draw", "listing"}
