"""Which orders are reversed at the moment. A Python subprocess starts with the same ones."""

from collections.abc import Iterator
from contextlib import contextmanager

from pytest_prefixguard.mutations import reads

in_force: list[str] = []
"""Kinds of read, such as "listing"."""


@contextmanager
def reversing(kind: str) -> Iterator[None]:
    in_force.append(kind)
    try:
        yield
    finally:
        in_force.remove(kind)


def applies_to_caller(kind: str) -> bool:
    """Record the caller's read, and return whether it gets the reversed order."""
    return reads.note(kind) and kind in in_force
