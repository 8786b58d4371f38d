"""Which misses of a run fail a test. The judge finds each miss; this weighs it in its run."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pytest_prefixguard.cache import across_conversations, breakpoints, changes
from pytest_prefixguard.cache.judge import judge, priced
from pytest_prefixguard.cache.miss import Miss
from pytest_prefixguard.cache.replay import breakpoints_of
from pytest_prefixguard.cache.run import Run
from pytest_prefixguard.cache.views import repeated_length
from pytest_prefixguard.prefix import Block, Cause
from pytest_prefixguard.prefix.block import IMAGE
from pytest_prefixguard.prefix.cause import BREAKS
from pytest_prefixguard.providers.cache_rules import rules_for
from pytest_prefixguard.providers.contents import is_result, messages_of, system_of

_EVICTIONS = ("sliding-window", "history-rewrite")
_LONGEST_CHAIN_OF_HANDOFFS = 2


@dataclass(frozen=True)
class Tolerance:
    allow: Collection[str] = ()
    clear_at_least: int | None = None
    max_lost_tokens: int | None = None
    ignores_short_prompts: bool = False
    """A prompt under the model's minimum is never cached, so a survey lets it pass."""
    reported_hits: Collection[int] = ()
    """The requests whose responses report a cache read, which beats our rules on breakpoints."""
    resumed_at: int | None = None
    """The first request of a new process."""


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
    """What may miss, depending on the provider or the gateway."""


def audit(run: Run, tolerance: Tolerance) -> Audit:
    return _Auditor(run, tolerance).audit()


class _Auditor:
    def __init__(self, run: Run, tolerance: Tolerance) -> None:
        self._run, self._tolerance, self._result = run, tolerance, Audit()
        self._misses = {
            index: miss
            for index, earlier in enumerate(run.predecessors)
            if earlier is not None and (miss := judge(run.sent[earlier], run.sent[index]))
        }
        self._handoffs: dict[int, int] = {}
        """How many new prompts in a row have led up to a request."""

    def audit(self) -> Audit:
        run = self._run
        for index, earlier in enumerate(run.predecessors):
            if earlier is None:
                self._weigh_opening(index)
            elif miss := self._misses.get(index):
                self._weigh(Judged(index, earlier, miss))
            elif doubt := breakpoints.lookback_overrun(
                run.requests[earlier], run.requests[index]
            ) or changes.shape_flip(run.requests[earlier], run.requests[index]):
                self._result.doubts.append(Judged(index, earlier, doubt))
        judged = {each.request for each in (*self._result.faults, *self._result.accepted)}
        for index, earlier, miss in across_conversations.misses(run):
            if (
                index not in judged
                and self._is_whole(miss)
                and not self._is_reported_as_read(index, miss)
            ):
                self._fail(Judged(index, earlier, miss))
        self._result.faults.sort(key=lambda fault: fault.request)
        return self._result

    def _weigh_opening(self, index: int) -> None:
        """It continues no request, but it may send the history of one again."""
        run = self._run
        if refused := breakpoints.refused(run.requests[index]):
            self._fail(Judged(index, index, priced(refused, run.sent[index], run.sent[index])))
        elif (source := run.replayed_by(index)) is not None:
            miss = judge(run.sent[source], run.sent[index])
            if miss is None or miss.difference is None:
                return
            a, b = run.requests[source], run.requests[index]
            is_fork = a.model == b.model and system_of(a) == system_of(b)
            if run.agents[source] != run.agents[index] or a.model != b.model:
                self._weigh_handoff(Judged(index, source, miss))
            elif is_fork and self._is_stated_compaction(index, source):
                self._accept(Judged(index, source, miss), "compaction")
            elif is_fork and miss.cause != Cause.HISTORY_REWRITTEN:
                self._weigh(Judged(index, source, replace(miss, advice=_fork_advice(miss))))

    def _is_stated_compaction(self, index: int, source: int) -> bool:
        """`clear_at_least` accepts an edit together with the call that wrote its summary."""
        later = next((n for n in self._run.following(source) if n > index), None)
        miss = self._misses.get(later) if later is not None else None
        is_edit = miss is not None and miss.cause == Cause.HISTORY_REWRITTEN
        return is_edit and self._tolerance.clear_at_least is not None

    def _weigh(self, judged: Judged) -> None:
        run, miss = self._run, judged.miss
        if miss.cause not in BREAKS or self._is_reported_as_read(judged.request, miss):
            return
        if miss.cause == Cause.BREAKPOINT:
            self._weigh_breakpoint(judged)
        elif run.agents[judged.request] != run.agents[judged.earlier] and self._has_system_prompt(
            judged
        ):
            self._weigh_handoff(judged)
        elif miss.advice == "first-image" and not self._had_image(judged):
            self._accept(judged, "first image")
        elif miss.cause == Cause.HISTORY_REWRITTEN and miss.difference:
            self._weigh_edit(judged)
        else:
            self._fail(judged)

    def _has_system_prompt(self, judged: Judged) -> bool:
        """A prompt that is dropped, as `instructions` can be, is no handoff."""
        return bool(system_of(self._run.requests[judged.request]))

    def _had_image(self, judged: Judged) -> bool:
        return any(
            each.kind == "first image" and judged.request in self._run.following(each.request)
            for each in self._result.accepted
        )

    def _weigh_handoff(self, judged: Judged) -> None:
        """A prompt that is new on every turn, such as one made of retrieved text, is no handoff."""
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
        tolerance, miss = self._tolerance, judged.miss
        before, after = miss.requests
        kept = after.prompt.blocks[: repeated_length(before, after)]
        freed = before.prompt.tokens - sum(block.tokens for block in kept)
        if tolerance.max_lost_tokens is not None and miss.tokens_lost <= tolerance.max_lost_tokens:
            self._accept(judged, "within max_lost_tokens")
        elif tolerance.clear_at_least is not None:
            enough = tolerance.clear_at_least
            detail = (
                f"the edit frees about {max(freed, 0):,} tokens, and clear_at_least is {enough:,}"
            )
            self._settle_edit(judged, detail if freed < enough else "")
        elif freed <= 0 or (miss.advice not in _EVICTIONS and 4 * freed < before.prompt.tokens):
            self._fail(judged)
        else:
            self._settle_edit(judged, self._why_not_a_batch(judged, freed))

    def _settle_edit(self, judged: Judged, objection: str) -> None:
        if objection:
            self._fail(judged._replace(miss=replace(judged.miss, detail=objection)))
        else:
            self._accept(judged, "eviction")

    def _why_not_a_batch(self, judged: Judged, freed: int) -> str:
        run, before = self._run, judged.miss.requests[0]
        evictable = sum(block.tokens for block in messages_of(before) if _is_evictable(block))
        still_held = {block.text for block in messages_of(judged.miss.requests[1])}
        evicted = sum(
            block.tokens
            for block in messages_of(before)
            if _is_evictable(block) and block.text not in still_held
        )
        said = f"the edit frees about {freed:,} of {before.prompt.tokens:,} tokens"
        if 4 * freed < before.prompt.tokens and 2 * min(freed, evicted) < max(evictable, 1):
            return f"{said}, which is under a quarter" + ", and under half of its results" * bool(
                evictable
            )
        if judged.request == self._tolerance.resumed_at:
            return f"{said}, but it comes with a resume"
        following = run.following(judged.request)
        next_turn = next(
            (run.turns[n] for n in following if run.turns[n] != run.turns[judged.request]), None
        )
        soon = [*following[:1], *(n for n in following if run.turns[n] == next_turn)]
        if any(self._is_edit(n) for n in soon):
            return f"{said}, but the history is edited again right after it"
        follows_edit = any(
            fault.miss.cause == Cause.HISTORY_REWRITTEN and fault.miss.advice == judged.miss.advice
            for fault in self._result.faults
        )
        return f"{said}, like others before it" if follows_edit and not soon else ""

    def _is_edit(self, index: int) -> bool:
        miss, limit = self._misses.get(index), self._tolerance.max_lost_tokens or -1
        return bool(miss and miss.cause == Cause.HISTORY_REWRITTEN and miss.tokens_lost > limit)

    def _weigh_breakpoint(self, judged: Judged) -> None:
        run, index, miss = self._run, judged.request, judged.miss
        request = run.requests[index]
        own = [n for n, agent in enumerate(run.agents) if agent == run.agents[index]]
        had_one = bool(breakpoints_of(miss.requests[0]))
        if miss.advice in ("marker-invalid", "marker-lifetime") or (
            had_one and breakpoints.have_none([request])
        ):
            is_fault = True
        elif not any(run.sent[n].usage.read for n in own):
            is_fault = rules_for(request.api, request.model).is_known and self._is_whole(miss)
        else:
            is_fault = miss.advice == "marker-missing" and self._has_stopped_moving(judged, own)
        if is_fault:
            self._fail(judged)
        else:
            self._result.doubts.append(judged)

    def _is_whole(self, miss: Miss) -> bool:
        """Allowed blocks are left out of a request, so a breakpoint may seem to cover little."""
        return (
            miss.cause != Cause.BREAKPOINT
            or miss.advice == "no-marker"
            or not self._tolerance.allow
        )

    def _has_stopped_moving(self, judged: Judged, own: list[int]) -> bool:
        """A breakpoint that stays on a fixed opening was never meant to move."""
        run = self._run
        if len(set(breakpoints.history_positions([run.requests[n] for n in own]))) < 2:
            return False
        later = [run.requests[n] for n in (judged.request, *run.following(judged.request))]
        never_moves_again = len(later) > 3 and len(set(breakpoints.history_positions(later))) == 1
        return "tool results" in judged.miss.detail or never_moves_again

    def _is_reported_as_read(self, index: int, miss: Miss) -> bool:
        is_our_rule = miss.cause == Cause.BREAKPOINT and miss.advice != "marker-lifetime"
        return (
            is_our_rule
            and bool(self._tolerance.reported_hits)
            and any(
                self._run.agents[hit] == self._run.agents[index]
                and not self._run.sent[hit].usage.read
                for hit in self._tolerance.reported_hits
            )
        )

    def _accept(self, judged: Judged, kind: str) -> None:
        self._result.accepted.append(judged._replace(kind=kind))

    def _fail(self, judged: Judged) -> None:
        tolerance, run = self._tolerance, self._run
        is_short = run.requests[judged.earlier].prompt.tokens < run.minimum_tokens(judged.earlier)
        if judged.miss.cause not in tolerance.allow and not (
            is_short and tolerance.ignores_short_prompts
        ):
            self._result.faults.append(judged)


def _is_evictable(block: Block) -> bool:
    return is_result(block) or (block.is_json and IMAGE.search(block.text) is not None)


def _fork_advice(miss: Miss) -> str:
    return "first-image" if miss.advice == "first-image" else "fork-differs"
