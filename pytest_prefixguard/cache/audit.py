"""Decide which misses fail a test. `judge` finds each miss, and this looks at its whole run."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pytest_prefixguard.cache import (
    across_conversations,
    breakpoint_faults,
    breakpoints,
    changes,
    evictions,
)
from pytest_prefixguard.cache.judge import judge, priced
from pytest_prefixguard.cache.miss import Miss
from pytest_prefixguard.cache.run import Run
from pytest_prefixguard.cache.tolerance import Tolerance
from pytest_prefixguard.cache.views import minimum_tokens
from pytest_prefixguard.prefix import Cause
from pytest_prefixguard.prefix.cause import BREAKS
from pytest_prefixguard.providers.contents import system_of

__all__ = ["Audit", "Judged", "Tolerance", "audit"]

_LONGEST_CHAIN_OF_HANDOFFS = 2


class Judged(NamedTuple):
    request: int
    earlier: int
    miss: Miss
    kind: str = ""
    """Why an accepted miss passes, such as "eviction"."""


@dataclass
class Audit:
    faults: list[Judged] = field(default_factory=list)
    accepted: list[Judged] = field(default_factory=list)
    """Misses that are the price of something that the agent means to do."""
    doubts: list[Judged] = field(default_factory=list)
    """Warnings: what may miss, depending on the provider or the gateway."""


def audit(run: Run, tolerance: Tolerance) -> Audit:
    return _Auditor(run, tolerance).audit()


class _Auditor:
    def __init__(self, run: Run, tolerance: Tolerance) -> None:
        self._run, self._tolerance, self._result = run, tolerance, Audit()
        self._handoffs: dict[int, int] = {}
        """How many new prompts in a row have led up to a request."""

    def audit(self) -> Audit:
        run, tolerance = self._run, self._tolerance
        for index, earlier in enumerate(run.predecessors):
            if earlier is None:
                self._judge_opening(index)
            elif miss := run.misses.get(index):
                self._weigh(Judged(index, earlier, miss))
            elif doubt := breakpoints.lookback_overrun(
                run.requests[earlier], run.requests[index]
            ) or changes.shape_flip(run.requests[earlier], run.requests[index]):
                self._result.doubts.append(Judged(index, earlier, doubt))
        judged = {each.request for each in (*self._result.faults, *self._result.accepted)}
        for index, earlier, miss in across_conversations.misses(run):
            if (
                index not in judged
                and breakpoint_faults.can_be_told(miss, tolerance)
                and not breakpoint_faults.is_reported_as_read(run, index, miss, tolerance)
            ):
                self._fail(Judged(index, earlier, miss))
        self._result.faults.sort(key=lambda fault: fault.request)
        return self._result

    def _judge_opening(self, index: int) -> None:
        """Judge a request that continues no other, but may send another's history again."""
        run = self._run
        if refused := breakpoints.refused(run.requests[index]):
            self._fail(Judged(index, index, priced(refused, run.sent[index], run.sent[index])))
        elif (source := run.replayed_by(index)) is not None:
            miss = judge(run.sent[source], run.sent[index])
            if miss is None or miss.difference is None:
                return
            a, b = run.requests[source], run.requests[index]
            is_fork = a.model == b.model and system_of(a) == system_of(b)
            if self._has_dropped_prompt(index, source):
                self._fail(Judged(index, source, miss))
            elif run.agents[source] != run.agents[index] or a.model != b.model:
                self._judge_handoff(Judged(index, source, miss))
            elif is_fork and self._is_stated_compaction(index, source):
                self._accept(Judged(index, source, miss), "compaction")
            elif is_fork and miss.cause != Cause.HISTORY_REWRITTEN:
                self._weigh(Judged(index, source, replace(miss, advice=_fork_advice(miss))))

    def _has_dropped_prompt(self, index: int, source: int) -> bool:
        """The conversation goes on from here without its system prompt, and not from `source`."""
        run = self._run
        is_dropped = system_of(run.requests[source]) and not system_of(run.requests[index])
        return bool(is_dropped and run.following(index) and not run.following(source))

    def _is_stated_compaction(self, index: int, source: int) -> bool:
        """`clear_at_least` accepts an edit together with the call that wrote its summary."""
        later = next((n for n in self._run.following(source) if n > index), None)
        miss = self._run.misses.get(later) if later is not None else None
        is_edit = miss is not None and miss.cause == Cause.HISTORY_REWRITTEN
        return is_edit and self._tolerance.clear_at_least is not None

    def _weigh(self, judged: Judged) -> None:
        run, index, miss = self._run, judged.request, judged.miss
        is_read = breakpoint_faults.is_reported_as_read(run, index, miss, self._tolerance)
        if miss.cause not in BREAKS or is_read:
            return
        if miss.cause == Cause.BREAKPOINT:
            is_fault = breakpoint_faults.is_fault(run, index, miss, self._tolerance)
            (self._fail if is_fault else self._result.doubts.append)(judged)
        # A prompt that is dropped, as `instructions` can be, is no handoff.
        elif run.agents[index] != run.agents[judged.earlier] and system_of(run.requests[index]):
            self._judge_handoff(judged)
        elif miss.advice == "first-image" and not self._had_image(judged):
            self._accept(judged, "first image")
        elif miss.cause == Cause.HISTORY_REWRITTEN and miss.difference:
            self._weigh_edit(judged)
        else:
            self._fail(judged)

    def _had_image(self, judged: Judged) -> bool:
        return any(
            each.kind == "first image" and judged.request in self._run.following(each.request)
            for each in self._result.accepted
        )

    def _judge_handoff(self, judged: Judged) -> None:
        """Accept or fail a history that is sent under another prompt.

        A prompt that is new on every turn, such as one made of retrieved text, is no handoff.
        """
        run, index = self._run, judged.request
        same_turn = [
            n for n in range(judged.earlier + 1) if run.turns[n] == run.turns[judged.earlier]
        ]
        chain = max((self._handoffs.get(n, 0) for n in same_turn), default=0)
        if run.agents[index] == index:
            self._handoffs[index] = chain + (run.turns[index] != run.turns[judged.earlier])
        if self._handoffs.get(index, 0) > _LONGEST_CHAIN_OF_HANDOFFS:
            self._fail(judged)
        else:
            self._accept(judged, "history under another prompt")

    def _weigh_edit(self, judged: Judged) -> None:
        limit = self._tolerance.max_lost_tokens
        if limit is not None and judged.miss.tokens_lost <= limit:
            self._accept(judged, "within max_lost_tokens")
            return
        faults = [fault.miss for fault in self._result.faults]
        objection = evictions.objection(self._run, judged.request, self._tolerance, faults)
        if objection is None:
            self._accept(judged, "eviction")
        else:
            detail = objection or judged.miss.detail
            self._fail(judged._replace(miss=replace(judged.miss, detail=detail)))

    def _accept(self, judged: Judged, kind: str) -> None:
        self._result.accepted.append(judged._replace(kind=kind))

    def _fail(self, judged: Judged) -> None:
        tolerance, earlier = self._tolerance, self._run.requests[judged.earlier]
        is_short = earlier.prompt.tokens < minimum_tokens(earlier)
        if judged.miss.cause not in tolerance.allow and not (
            is_short and tolerance.ignores_short_prompts
        ):
            self._result.faults.append(judged)


def _fork_advice(miss: Miss) -> str:
    return "first-image" if miss.advice == "first-image" else "fork-differs"
