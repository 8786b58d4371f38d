"""Compare what fresh processes rendered, and work out what kind of value set them apart."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from pytest_prefixguard.mutations.reads import Read
from pytest_prefixguard.mutations.restart import MUTATION, time_offset
from pytest_prefixguard.prefix import Difference
from pytest_prefixguard.trials import comparing
from pytest_prefixguard.trials.origins import guess_origin, origin_of_error, origin_of_order
from pytest_prefixguard.trials.protocol import CheckRecord, TestKey, TestRecord
from pytest_prefixguard.trials.results import Finding, Origin, Sample
from pytest_prefixguard.trials.set_origins import where_set_is_made

_A_TIME = re.compile(r"\d:\d\d|\b\d{10}(\d{3})?\b|\dT\d\d|\d ?[AP]M\b")
_A_GIT_ANSWER = re.compile(r"prefixguard[_-]|Carry on|dirty|^ ?M |\b([0-9a-f]{40}|[0-9a-f]{7})\b")
_AN_ID = re.compile(r"(?=\w*\d)\w{4}")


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
        if check.accepts_late_changes:
            changed = [other for other in changed if comparing.costs_sharing(first, other)]
        if changed and not self._are_shuffled_siblings(test):
            miss = comparing.miss_between(first, changed[0], ignoring=check.explained)
            assert miss
            assert miss.difference
            advice, origins = _diagnosis(first, changed[0], miss.difference)
            advice = "snapshot-first" if check.accepts_late_changes else advice or miss.advice
            return Finding(MUTATION.name, MUTATION.when, replace(miss, advice=advice), "", origins)
        # An error that every run has, after sending, is the test's answer to the fake provider.
        raised = [sample for sample in samples if comparing.raises_anew(check.sample, sample)]
        if raised and not check.verdict.failed:
            origins = origin_of_error(raised[0])
            return Finding(MUTATION.name, MUTATION.when, None, raised[0].error, origins)
        return None

    def may_be_chance(self, test: TestKey, index: int) -> bool:
        return any(sample.may_be_chance for sample in self.samples(test, index))

    def may_be_midnight(self, test: TestKey, index: int) -> bool:
        """Whether all before some moment agree, and all after it, as they would on a date."""
        samples = self.samples(test, index)
        in_time = [samples[n].prefixes for n in sorted(range(len(samples)), key=time_offset)]
        return sum(a != b for a, b in pairwise(in_time)) == 1

    def _are_shuffled_siblings(self, test: TestKey) -> bool:
        """Whether the processes ran the same checks, reordered as by a set of parameters."""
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


def _diagnosis(a: Sample, b: Sample, difference: Difference) -> tuple[str, tuple[Origin, ...]]:
    """The advice that fits the changed text, and the read that probably let it in."""
    was_read = {read.kind for read in b.reads}
    near = difference.after[max(0, difference.column - 20) : difference.column + 20]
    if origins := origin_of_order(b, difference) if _is_order(a, b, difference) else ():
        made = where_set_is_made(origins[0].read.stack[0])
        return "set-order", (
            Origin(Read("set", (made,)), origins[0].probable),
            *origins,
        ) if made else origins
    if comparing.is_reordering(a, b, difference):
        is_listing = any(read.kind == "listing" and not read.library for read in b.reads)
        advice, kinds = (
            ("listing-order", {"listing"}) if is_listing else ("set-order", {"object-set"})
        )
    elif _A_TIME.search(near):
        advice, kinds = "clock-in-prefix", {"clock"}
    elif "pid" in was_read and re.search(
        rf"\b({a.pid}|{b.pid})\b", difference.before + " " + difference.after
    ):
        advice, kinds = "id-in-prefix", {"pid"}
    elif "git" in was_read and _A_GIT_ANSWER.search(difference.after):
        advice, kinds = "env-in-prefix", {"git"}
    elif was_read & {"entropy", "draw"} and _AN_ID.search(near):
        advice, kinds = "id-in-prefix", {"entropy", "draw"}
    else:
        advice, kinds = "", {"git", "clock", "draw", "listing"}
    return advice, tuple(Origin(origin.read, probable=True) for origin in guess_origin(b, kinds))


def _is_order(a: Sample, b: Sample, difference: Difference) -> bool:
    """Whether the difference comes from a set's order, even if only its first item is shown."""
    changed = set(re.findall(r"\w+", difference.before)) ^ set(re.findall(r"\w+", difference.after))
    return comparing.is_reordering(a, b, difference) or any(
        changed <= set(re.findall(r"\w+", " ".join(read.items))) for read in b.reads
    )
