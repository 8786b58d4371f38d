"""`listing-order`: directory listings come back in another order."""

import glob
import os
from collections.abc import Callable
from operator import attrgetter
from typing import Any, Self

from pytest_prefixguard.mutations import reversal
from pytest_prefixguard.mutations.mutation import Mutation
from pytest_prefixguard.sandbox.patching import calling_frame, wrap_function


class _Entries:
    """What `os.scandir` returns, in an order of our choice."""

    def __init__(self, entries: list[Any]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return next(self._entries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


def _listdir(original: Callable[..., list[Any]], *args: Any, **kwargs: Any) -> list[Any]:
    names = original(*args, **kwargs)
    if calling_frame()[0].startswith("importlib"):  # pytest's plugins load in their usual order
        return names
    return sorted(names, reverse=reversal.applies_to_caller("listing"))


def _scandir(original: Callable[..., Any], *args: Any, **kwargs: Any) -> _Entries:
    backwards = reversal.applies_to_caller("listing")
    with original(*args, **kwargs) as entries:
        return _Entries(sorted(entries, key=attrgetter("name"), reverse=backwards))


def install() -> None:
    """Sort listings, so that the mutated order is sure to be another one."""
    for name, wrapper in (("listdir", _listdir), ("scandir", _scandir)):
        takes_descriptors = getattr(os, name) in os.supports_fd
        wrap_function(os, name, wrapper)
        if takes_descriptors:
            os.supports_fd.add(getattr(os, name))
    # Python 3.13's pathlib globs through a reference taken at import.
    globber = getattr(glob, "_StringGlobber", None)
    if globber and globber.scandir is getattr(os.scandir, "__wrapped__", None):
        globber.scandir = os.scandir


MUTATION = Mutation(
    "listing-order",
    "when a directory is listed in another order",
    advice="listing-order",
    apply=lambda: reversal.reversing("listing"),
    reads=frozenset({"listing"}),
    default=True,
    from_start=True,
)
