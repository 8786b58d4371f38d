"""Records each *read*: a call that asks for the time, runs git, lists a folder and so on.

Every patched function reports here with its caller's stack, which is how a line gets blamed.
"""

import contextlib
import os
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Literal, NamedTuple

from pytest_prefixguard.capture.subprocesses.hooks import remote_sender
from pytest_prefixguard.sandbox.paths import as_original

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
# Homebrew's `sysconfig` names a link to the folder from which the library is imported.
_STDLIB = tuple(
    os.path.normcase(folder + os.sep)
    for folder in (sysconfig.get_path("stdlib"), os.path.dirname(contextlib.__file__))
)
_CLOCK_LIBRARIES = {"time_machine", "freezegun"}
_CALLERS_KEPT = 4
# Python 3.11 gives these a frame of their own. The reader knows them by the function around them.
_COMPREHENSIONS = {"<listcomp>", "<setcomp>", "<dictcomp>"}


class Place(NamedTuple):
    path: str
    line: int
    function: str

    @classmethod
    def of(cls, code: CodeType, line: int) -> "Place":
        """Return a frame's place, with the user's own path even if the code runs in a copy."""
        return cls(as_original(code.co_filename), line, code.co_name)


class Read(NamedTuple):
    kind: str
    stack: tuple[Place, ...]
    """The project's own frames, innermost first. Never empty."""
    library: Place | None = None
    """Where an installed library read on the project's behalf."""
    items: tuple[str, ...] = ()
    """The items, if the read is the iteration of a set."""


Owner = Literal["project", "library", "runner", "ignored"]

_logs: list[tuple[dict[Read, None], Callable[[Read], object]]] = []
_collectors: list[Callable[[], None]] = []
_spared: list[Callable[[Read], bool]] = []
_before_recording: list[Callable[[], None]] = []
_before_read: list[Callable[[], None]] = []
_claimed: dict[str, Owner] = {}
"""Owners that override the usual rule, keyed by a part of the path."""


def claim_program(package: str, launcher: str = "") -> None:
    """Treat an installed package as the project's code, and ignore the script that launches it."""
    for folder in ("site-packages", "dist-packages") if package != "pytest" else ():
        installed = os.path.join(folder, package)
        _claimed.update(dict.fromkeys((installed + os.sep, installed + ".py"), "project"))
    if launcher:
        _claimed[launcher] = "ignored"
    owner.cache_clear()


def claim_own_packages(project: str) -> None:
    """tox and `pip install .` put the project's own code in site-packages."""
    for pattern in ("*/__init__.py", "src/*/__init__.py"):
        for file in Path(project).glob(pattern):
            claim_program(file.parent.name)


@contextmanager
def claiming(package: str) -> Iterator[None]:
    before = dict(_claimed)
    claim_program(package)
    try:
        yield
    finally:
        _claimed.clear()
        _claimed.update(before)
        owner.cache_clear()


@cache
def owner(filename: str) -> Owner:
    folders = set(filename.split(os.sep))
    if filename.startswith(("<", _PACKAGE)) or folders & _CLOCK_LIBRARIES:
        return "ignored"
    if folders & {"_pytest", "pluggy"}:
        return "runner"
    if claimed := next((whose for part, whose in _claimed.items() if part in filename), None):
        return claimed
    if folders & {"site-packages", "dist-packages"}:
        return "library"
    return "ignored" if os.path.normcase(filename).startswith(_STDLIB) else "project"


def read_at(kind: str, frame: FrameType | None) -> Read | None:
    """The read that `frame` is making, unless none of the project's code asked for it."""
    stack: list[Place] = []
    library = None
    while frame and len(stack) < _CALLERS_KEPT:
        line = frame.f_lineno
        while frame.f_code.co_name in _COMPREHENSIONS and frame.f_back:
            frame = frame.f_back
        code = frame.f_code
        whose = owner(code.co_filename)
        if whose == "runner":
            break
        if whose == "project":
            stack.append(Place.of(code, line))
        elif whose == "library" and not stack and not library:
            library = Place.of(code, line)
        frame = frame.f_back
    return Read(kind, tuple(stack), library) if stack else None


def find_sender() -> Read | tuple[()] | None:
    """Where the project's code is sending the request that is being captured.

    The empty tuple stands for a Python subprocess in which none of the project's code is sending.
    """
    if (remote := remote_sender.get()) is not None:
        return Read(remote[0], tuple(Place(*place) for place in remote[1])) if remote else ()
    read = read_at("request", sys._getframe(1))
    return read and read._replace(library=None)


def note(kind: str, items: tuple[str, ...] = ()) -> bool:
    """Record the caller's read, and return whether the mutation applies to it."""
    for catch_up in _before_read:
        catch_up()
    read = read_at(kind, sys._getframe(1)) if _logs else None
    if read is None:
        return True
    read = read._replace(items=items) if items else read
    return record(read)


def record(read: Read) -> bool:
    for log, on_new in _logs:
        if read not in log:
            log[read] = None
            on_new(read)
    return not is_spared(read)


def is_spared(read: Read) -> bool:
    return any(spares(read) for spares in _spared)


def before_each_read(catch_up: Callable[[], None]) -> None:
    _before_read.append(catch_up)


def before_each_recording(prepare: Callable[[], None]) -> None:
    _before_recording.append(prepare)


def also_collect(collect: Callable[[], None]) -> None:
    """Register `collect`, which must `record` the reads that other processes made since it ran."""
    _collectors.append(collect)


def collect_others() -> None:
    for collect in _collectors:
        collect()


@contextmanager
def recording(on_new: Callable[[Read], object] = lambda read: None) -> Iterator[dict[Read, None]]:
    """The distinct reads made in any thread, in the order in which they first happen."""
    for prepare in _before_recording:
        prepare()
    log: dict[Read, None] = {}
    _logs.append((log, on_new))
    try:
        yield log
    finally:
        collect_others()
        _logs[:] = [other for other in _logs if other[0] is not log]


@contextmanager
def sparing(spares: Callable[[Read], bool]) -> Iterator[None]:
    """Exempt from the mutation the reads for which `spares` returns true."""
    _spared.append(spares)
    try:
        yield
    finally:
        _spared.remove(spares)
