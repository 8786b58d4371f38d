"""Telling a fork from a conversation whose own tools or parameters have changed."""

from pytest_prefixguard.cache.changes import find_change
from pytest_prefixguard.cache.miss import Miss
from pytest_prefixguard.cache.run import Run
from pytest_prefixguard.prefix import Cause
from pytest_prefixguard.providers.contents import system_of


def is_fork(run: Run, index: int, miss: Miss) -> bool:
    """It has other tools or parameters, and the conversation goes on without it, unchanged."""
    if miss.advice not in ("tool-set-change", "param-change") or run.following(index):
        return False
    earlier = run.predecessors[index]
    if earlier is None or miss.cause == Cause.MODEL_CHANGED:
        return False
    before = run.requests[earlier]
    return system_of(before) == system_of(run.requests[index]) and any(
        predecessor == earlier and find_change(before, request) is None
        for request, predecessor in zip(run.requests, run.predecessors, strict=True)
    )
