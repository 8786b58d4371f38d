"""`pid`: the process id changes."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pytest_prefixguard.mutations import reads
from pytest_prefixguard.mutations.mutation import Mutation
from pytest_prefixguard.sandbox.patching import calling_frame, wrap_function

# These take a new pid for a fork, and would drop their locks, pools and data.
_NEED_THE_TRUTH = sys.stdlib_module_names | {"filelock", "coverage", "sqlalchemy", "redis"}

_real_getpid = os.getpid
_pretended: dict[str, int] = {}
_pretender = 0


def _pretending() -> bool:
    return bool(_pretended) and _real_getpid() == _pretender


def _identity(original: Callable[[], int]) -> int:
    module, function = calling_frame()
    is_report = (module, function) == ("multiprocessing.process", "ident")
    if module.partition(".")[0] in _NEED_THE_TRUTH and not is_report:
        return original()
    if reads.note("pid") and _pretending():
        return _pretended.get(original.__name__) or original()
    return original()


def _kill(original: Callable[[int, int], None], pid: int, signal: int) -> None:
    # A test that signals its own, pretended, id must not hit the process that really has that id.
    original(_pretender if _pretending() and pid == _pretended["getpid"] else pid, signal)


def install() -> None:
    wrap_function(os, "getpid", _identity)
    wrap_function(os, "getppid", _identity)
    wrap_function(os, "kill", _kill)


@contextmanager
def pretending(**ids: int) -> Iterator[None]:
    """Make `getpid` and `getppid` return these ids.

    They must be live, so psutil can look them up.
    """
    global _pretender
    _pretender = _real_getpid()
    _pretended.update(ids)
    try:
        yield
    finally:
        _pretended.clear()


_PARENT = os.getppid()

MUTATION = Mutation(
    "pid",
    "with the process id",
    advice="id-in-prefix",
    apply=lambda: pretending(getpid=_PARENT, getppid=_real_getpid()),
    reads=frozenset({"pid"}),
    default=True,
    from_start=True,
)
