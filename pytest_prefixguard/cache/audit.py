"""Judge whole conversations: each request against the one that it continues."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pytest_prefixguard.cache import markers
from pytest_prefixguard.cache.breaks import Break, find_break, tokens_freed
from pytest_prefixguard.providers import Request


@dataclass
class Audit:
    faults: list[tuple[int, Break]] = field(default_factory=list)
    """Each with the index of its request."""
    doubts: list[tuple[int, Break]] = field(default_factory=list)


def audit(
    requests: Sequence[Request], predecessors: Sequence[int | None], clear_at_least: int | None
) -> Audit:
    result = Audit()
    chained = {index for pair in enumerate(predecessors) if pair[1] is not None for index in pair}
    moving = markers.moves([request for i, request in enumerate(requests) if i in chained])
    for index, (request, earlier) in enumerate(zip(requests, predecessors, strict=True)):
        fault = markers.refused(request)
        if earlier is not None and not fault:
            before = requests[earlier]
            fault = find_break(before, request)
            if fault is None:
                fault = markers.left_behind(before, request, moving=moving)
                if doubt := markers.doubt(before, request):
                    result.doubts.append((index, doubt))
            elif fault.cause == "history-rewritten" and clear_at_least is not None:
                fault = _unless_it_frees(fault, tokens_freed(before, request), clear_at_least)
        if fault:
            result.faults.append((index, fault))
    return result


def _unless_it_frees(fault: Break, freed: int, enough: int) -> Break | None:
    detail = f"the edit frees about {max(freed, 0):,} tokens, and clear_at_least is {enough:,}"
    return None if freed >= enough else replace(fault, detail=detail)
