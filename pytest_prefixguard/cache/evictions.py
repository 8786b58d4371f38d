"""Whether an edit of the history is a batched eviction or a compaction, which a test accepts."""

from collections.abc import Sequence

from pytest_prefixguard.cache.miss import Miss
from pytest_prefixguard.cache.run import Run
from pytest_prefixguard.cache.tolerance import Tolerance
from pytest_prefixguard.cache.views import repeated_length
from pytest_prefixguard.prefix import Block, Cause
from pytest_prefixguard.prefix.block import IMAGE
from pytest_prefixguard.providers.contents import is_result, messages_of

_EVICTIONS = ("sliding-window", "history-rewrite")


def objection(run: Run, index: int, tolerance: Tolerance, faults: Sequence[Miss]) -> str | None:
    """Why a request's edit fails: None if it passes, and "" if it is no attempt at an eviction.

    `faults` are the misses that have failed so far.
    """
    miss = run.misses[index]
    before, after = miss.requests
    kept = after.prompt.blocks[: repeated_length(before, after)]
    freed = before.prompt.tokens - sum(block.tokens for block in kept)
    if (enough := tolerance.clear_at_least) is not None:
        said = f"the edit frees about {max(freed, 0):,} tokens, and clear_at_least is {enough:,}"
        return said if freed < enough else None
    frees_a_quarter = 4 * freed >= before.prompt.tokens
    if freed <= 0 or (miss.advice not in _EVICTIONS and not frees_a_quarter):
        return ""
    reason = None if frees_a_quarter else _why_too_small(miss, freed)
    reason = reason or _why_not_rare(run, index, tolerance, faults)
    return reason and f"the edit frees about {freed:,} of {before.prompt.tokens:,} tokens, {reason}"


def _why_too_small(miss: Miss, freed: int) -> str | None:
    before, after = miss.requests
    results = list(filter(_is_evictable, messages_of(before)))
    if not results:
        return "which is under a quarter"
    still_held = {block.text for block in messages_of(after)}
    evicted = sum(block.tokens for block in results if block.text not in still_held)
    if 2 * min(freed, evicted) < sum(block.tokens for block in results):
        return "which is under a quarter, and under half of its results"
    return None


def _why_not_rare(run: Run, index: int, tolerance: Tolerance, faults: Sequence[Miss]) -> str | None:
    if index == tolerance.resumed_at:
        return "but it comes with a resume"
    following = run.following(index)
    next_turn = next((run.turns[n] for n in following if run.turns[n] != run.turns[index]), None)
    soon = [*following[:1], *(n for n in following if run.turns[n] == next_turn)]
    edits = [miss for n in soon if (miss := run.misses.get(n)) and _is_edit(miss)]
    if any(edit.tokens_lost > (tolerance.max_lost_tokens or -1) for edit in edits):
        return "but the history is edited again right after it"
    advice = run.misses[index].advice
    if not soon and any(_is_edit(fault) and fault.advice == advice for fault in faults):
        return "like others before it"
    return None


def _is_edit(miss: Miss) -> bool:
    return miss.cause == Cause.HISTORY_REWRITTEN


def _is_evictable(block: Block) -> bool:
    return is_result(block) or (block.is_json and IMAGE.search(block.text) is not None)
