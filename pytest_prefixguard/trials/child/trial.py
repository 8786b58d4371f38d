"""Judge one check under every mutation that can be applied within a process.

A stable prefix takes three renders: a first one, a repeat, and one under all the mutations that can
be combined. Mutations are tried one by one only if those differ.
"""

from dataclasses import replace

from pytest_prefixguard.mutations.catalog import BUILT_IN
from pytest_prefixguard.mutations.clock import DAY, HOUR, STEP, clock
from pytest_prefixguard.mutations.mutation import Mutation
from pytest_prefixguard.trials import comparing
from pytest_prefixguard.trials.child import blame
from pytest_prefixguard.trials.child.sampler import BrokenMutation, Sampler
from pytest_prefixguard.trials.comparing import differs, raises_anew, spans, unexplained
from pytest_prefixguard.trials.options import Options
from pytest_prefixguard.trials.origins import (
    guess_origin,
    likeliest_first,
    origin_of_error,
    suspects,
)
from pytest_prefixguard.trials.results import Finding, Origin, Sample, Span, Verdict

REPEAT, CLOCK, RESTART = (BUILT_IN[name] for name in ("repeat", "clock", "restart"))
_REPEATS_FOR_DRAWS = 16  # a coin comes up the same 17 times in one check of 65,536
_REPEATS_IN_DOUBT = 4
_STILL_SECONDS = 1


class Trial:
    def __init__(
        self, sampler: Sampler, options: Options, *, accepts_late_changes: bool = False
    ) -> None:
        self._accepts_late_changes = accepts_late_changes
        """A snapshot for each conversation is fine, unless it stands ahead of the shared text."""
        self.explained: list[Span] = []
        self._sampler = sampler
        self._mutations = [m for m in options.for_renders if m != RESTART]
        self._findings: dict[Mutation, Finding] = {}
        self._kinds_read: set[str] = set()
        self._noise: list[Span] | None = None
        """What changes by chance or with time alone, for which no other mutation is blamed."""
        self._dates: list[Span] = []
        """What a midnight in the first window changes."""
        self._repeats_agree = False
        self._time_raises = False
        self._stopped_early = False

    async def judge(self, first: Sample) -> Verdict:
        """Return the verdict. `first` is the sampler's first sample."""
        try:
            await self._search(first)
        except BrokenMutation as error:
            return Verdict(problem=str(error))
        untouched = [m.name for m in self._mutations if m.reads and not m.reads & self._kinds_read]
        failed = [mutation for mutation in self._mutations if mutation in self._findings]
        findings = tuple(map(self._findings.__getitem__, failed))
        return Verdict(findings, untouched=tuple(untouched), stopped_early=self._stopped_early)

    async def _search(self, first: Sample) -> None:
        sampler, morning = self._sampler, self._sampler.start
        others = [mutation for mutation in self._mutations if mutation != REPEAT]
        together = [mutation for mutation in others if not mutation.alone]
        self._note(first)
        again = await self._repeat(first, morning, 1) if REPEAT in self._mutations else first
        self._repeats_agree = again is not first and not differs(first, again)
        mutated = self._note(await sampler.sample(morning + STEP, together)) if together else first
        to_try = [mutation for mutation in others if mutation.alone]
        if differs(first, again) or differs(first, mutated):
            await self._measure_noise()
            if differs(first, again) and REPEAT not in self._findings:
                await self._report(REPEAT, first, again)
            to_try = others
        for mutation in likeliest_first(to_try, self._kinds_read) if sampler.is_slow else to_try:
            may_matter = not mutation.only_if_read or mutation.reads & self._kinds_read
            if mutation != CLOCK and may_matter and not self._has_found_enough():
                await self._try(mutation)
        if not self._findings and differs(first, mutated):
            await self._try_jointly(together, first, mutated)
        may_follow_the_hour = CLOCK in self._mutations and _reads(first, "clock")
        if may_follow_the_hour and CLOCK not in self._findings and not self._has_found_enough():
            await self._try_the_whole_day()

    def _has_found_enough(self) -> bool:
        self._stopped_early |= bool(self._findings) and self._sampler.is_slow
        return self._stopped_early

    def _note(self, sample: Sample) -> Sample:
        self._kinds_read.update(read.kind for read in sample.reads)
        return sample

    async def _repeat(self, first: Sample, moment: int, times: int) -> Sample:
        """The first repeat that differs, or else the last."""
        for _ in range(_REPEATS_FOR_DRAWS if _reads(first, "draw") else times):
            again = await self._sampler.sample(moment)
            if again.prefixes:  # a test's mock may run out of replies; what it sent still counts
                again = replace(again, error=first.error, is_assertion=first.is_assertion)
            if differs(first, again):
                break
        return again

    async def _measure_noise(self) -> None:
        """Try `repeat` and `clock`, as controls even where they are skipped."""
        sampler, self._noise = self._sampler, []
        # So that a change of microseconds is blamed on the clock.
        sampler.still_for = _STILL_SECONDS
        morning, first = await sampler.baseline()
        if first.error:  # such as a division by the time that has passed
            sampler.still_for = 0
            first = await sampler.sample(morning)
        if sampler.is_slow and self._repeats_agree:
            again = await sampler.sample(morning)
        else:
            again = await self._repeat(first, morning, _REPEATS_IN_DOUBT)
        if differs(first, again):
            await self._report(REPEAT, first, again)
            for _ in range(_REPEATS_IN_DOUBT):
                self._noise += comparing.whole_lines(spans(first, again))
                again = await sampler.sample(morning)
            self.explained += self._noise
        await self._try_time_alone(self._noise)

    async def _try_time_alone(self, noise: list[Span]) -> None:
        """Move only the clock. What changes in both windows is a time; the rest is a date."""
        sampler = self._sampler
        before, after = await sampler.pair(())
        if self._is_new(before, after):
            changes = spans(before, after)
            second = await sampler.pair((), other_window=True)
            self._dates = unexplained(changes, spans(*second))
            if self._dates:
                sampler.window, (before, after) = 1, second
                noise += unexplained(spans(*second), changes)
            await self._report(CLOCK, before, after)
        self._time_raises = raises_anew(before, after)
        if self._time_raises and before.prefixes and CLOCK not in self._mutations:
            raise BrokenMutation(f"time cannot pass, as every mutation needs: {after.error}")
        noise += spans(before, after)

    def _is_new(self, before: Sample, after: Sample) -> bool:
        if raises_anew(before, after):
            return not self._time_raises and (bool(before.prefixes) or not self._findings)
        return bool(unexplained(spans(before, after), self._noise or ()))

    async def _try(self, mutation: Mutation) -> None:
        before, after = await self._sampler.pair([mutation])
        self._note(after)
        if differs(before, after) and self._noise is None:
            await self._measure_noise()
            if self._dates:
                before, after = await self._sampler.pair([mutation])
        if not self._is_new(before, after):
            return
        # At some hours, another zone alone is enough to change the date.
        if "clock" not in mutation.reads or self._is_new(
            *await self._sampler.pair([mutation], other_window=True)
        ):
            await self._report(mutation, before, after)

    async def _try_jointly(self, together: list[Mutation], before: Sample, after: Sample) -> None:
        """Report a change that no single mutation reproduces, under each likely one."""
        known = [*self._dates, *(self._noise or ())]
        if raises_anew(before, after) or unexplained(spans(before, after), known):
            touched = [m for m in together if m != CLOCK and m.reads & self._kinds_read]
            for mutation in touched or together:
                await self._report(mutation, before, after)

    async def _try_the_whole_day(self) -> None:
        """Find what changes and changes back, such as a greeting. A date never changes back."""
        sampler = self._sampler
        first = await sampler.sample(morning := sampler.next_morning())
        later = [await sampler.sample(morning + hours * HOUR) for hours in (9, 17)]
        later = [sample for sample in later if spans(first, sample)]
        if not later:
            return
        known = [*(self._noise or ()), *spans(first, await sampler.sample(morning + DAY))]
        for sample in later:
            if unexplained(spans(first, sample), known):
                self._record(CLOCK, first, sample, guess_origin(sample, CLOCK.reads))
                return

    async def _report(self, mutation: Mutation, before: Sample, after: Sample) -> None:
        if mutation not in self._mutations or not self._is_new(before, after):
            return
        if self._accepts_late_changes and not comparing.costs_sharing(before, after):
            return
        if raises_anew(before, after):
            origins = origin_of_error(after)
        elif mutation == REPEAT:
            origins = await blame.by_value(self._sampler)
        elif self._sampler.is_slow and len(suspects(after, mutation.reads)) > 1:
            origins = await blame.by_halving(
                self._sampler, mutation, before, after, self._noise or []
            )
        else:
            origins = await blame.by_sparing(self._sampler, mutation, after, self._noise or [])
        miss = comparing.miss_between(before, after, ignoring=self._noise or ())
        if miss and not origins:
            sampler, mutations = self._sampler, [] if mutation == REPEAT else [mutation]
            origins = await blame.by_tracing(miss, lambda: sampler.sample(clock.moment, mutations))
            origins = origins or (guess_origin(after, mutation.reads) if sampler.is_slow else ())
        self._record(mutation, before, after, origins)

    def _record(
        self, mutation: Mutation, before: Sample, after: Sample, origins: tuple[Origin, ...]
    ) -> None:
        if self._accepts_late_changes and not comparing.costs_sharing(before, after):
            return
        self.explained += comparing.whole_lines(spans(before, after))
        advice = "snapshot-first" if self._accepts_late_changes else mutation.advice
        self._findings[mutation] = Finding(
            mutation.name,
            mutation.when,
            comparing.miss_between(before, after, advice, ignoring=self._noise or ()),
            after.error if raises_anew(before, after) else "",
            origins,
        )


def _reads(sample: Sample, kind: str) -> bool:
    """Whether the project's own code read it, and not a library for its own ends."""
    return any(read.kind == kind and read.library is None for read in sample.reads)
