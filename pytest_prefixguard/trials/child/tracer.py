"""Trace the project's code, to find the line at which a value first shows a request's fault.

The variables that a line names are inspected before and after it runs. A line is blamed if one of
them gains a clue, or if it passes or returns a value that has one and that it did not start with.
"""

import dis
import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from time import process_time
from types import CodeType, FrameType
from typing import Any, NamedTuple

from pytest_prefixguard.mutations.reads import Read, owner, read_at
from pytest_prefixguard.trials.child.values import Inspector, attributes_of
from pytest_prefixguard.trials.clues import BREAKPOINTS, Clue
from pytest_prefixguard.trials.results import Origin

_MOST_VISITS = 300  # of one line, between two requests
_MOST_SECONDS = 5
LAST_LINE = -1
"""Stands for the project's last line before a request, which is the least that can be blamed."""
_Shown = dict[str, set[object]]
"""What each variable of a line shows."""


class Sighting(NamedTuple):
    requests_sent: int
    clue: int
    read: Read


class Tracer:
    def __init__(
        self,
        clues: Sequence[Clue],
        requests_sent: Callable[[], int],
        report: Callable[[Sighting], object],
    ) -> None:
        self._clues, self._requests_sent, self._report = clues, requests_sent, report
        self._inspector = Inspector(clues)
        self._lines: dict[FrameType, tuple[int, _Shown]] = {}
        """For each running frame, its current line and what its variables showed before it."""
        self._visits = Counter[object]()
        self._breakpoint_changes: set[object] = set()
        self._lock = threading.RLock()
        self._deadline = process_time() + _MOST_SECONDS
        self._is_on = False

    @contextmanager
    def tracing(self) -> Iterator[None]:
        previous, self._is_on = sys.gettrace(), True
        # Before Python 3.12, only threads that start from now on can be traced.
        for_threads = getattr(threading, "settrace_all_threads", threading.settrace)
        for_threads(self._on_call)
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            self._is_on = False
            for_threads(None)
            sys.settrace(previous)
            self._lines.clear()

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        if not self._is_on or owner(frame.f_code.co_filename) != "project":
            return None
        caller = frame.f_back
        is_function = not frame.f_code.co_name.startswith("<")
        if (
            caller
            and caller in self._lines
            and is_function
            and frame not in self._lines
            and self._may_inspect(frame)
        ):
            with self._lock:
                line, shown = self._lines[caller]
                self._blame(caller, line, self._arguments(frame) - _all_of(shown), set())
        return self._on_event

    def _on_event(self, frame: FrameType, event: str, value: Any) -> Any:
        # A frame that awaits is still on its line, and what it hands to the loop is no result.
        is_suspended = event == "return" and _is_at_yield(frame)
        if self._is_on and event in ("line", "return") and not is_suspended:
            with self._lock:
                self._finish_line(frame, value if event == "return" else None)
                if event == "line":
                    self._begin_line(frame)
        return self._on_event

    def _begin_line(self, frame: FrameType) -> None:
        sent = self._requests_sent()
        if self._may_inspect(frame):
            self._lines[frame] = frame.f_lineno, self._shown_on(frame, frame.f_lineno)
            if read := read_at("request", frame):
                self._report(Sighting(sent, LAST_LINE, read))

    def _finish_line(self, frame: FrameType, returned: object) -> None:
        if frame not in self._lines:
            return
        line, before = self._lines.pop(frame)
        after = self._shown_on(frame, line)
        gained = set().union(*(shown - before.get(name, set()) for name, shown in after.items()))
        gained |= self._inspector.inspect(returned) - _all_of(before)
        self._blame(frame, line, gained, _all_of(before) - _all_of(after))

    def _may_inspect(self, frame: FrameType) -> bool:
        place = frame.f_code, frame.f_lineno, self._requests_sent()
        self._visits[place] += 1
        return self._visits[place] <= _MOST_VISITS and process_time() < self._deadline

    def _arguments(self, frame: FrameType) -> set[object]:
        names = [name for name in frame.f_locals if name not in frame.f_code.co_freevars]
        shown = _all_of({name: self._inspector.inspect(frame.f_locals[name]) for name in names})
        return {each for each in shown if isinstance(each, int)}

    def _shown_on(self, frame: FrameType, line: int) -> _Shown:
        variables, attributes = _names_by_line(frame.f_code).get(line, ((), ()))
        scope, values = frame.f_locals, dict[str, object]()
        for name in variables:
            value = scope[name] if name in scope else frame.f_globals.get(name)
            values |= _named_parts(name, value, attributes)
        return {name: self._inspector.inspect(value) for name, value in values.items()}

    def _blame(self, frame: FrameType, line: int, gained: set[object], lost: set[object]) -> None:
        numbers = {each for each in gained if isinstance(each, int)}
        if BREAKPOINTS in self._clues:
            changes = {("+", each) for each in gained - numbers} | {("-", each) for each in lost}
            if changes - self._breakpoint_changes:
                self._breakpoint_changes |= changes
                numbers.add(self._clues.index(BREAKPOINTS))
        if numbers and (read := read_at("trace", frame)):
            read = read._replace(stack=(read.stack[0]._replace(line=line), *read.stack[1:]))
            for number in numbers:
                self._report(Sighting(self._requests_sent(), number, read))


def _is_at_yield(frame: FrameType) -> bool:
    return dis.opname[frame.f_code.co_code[frame.f_lasti]] in ("YIELD_VALUE", "RESUME")


def _all_of(shown: _Shown) -> set[object]:
    return set().union(*shown.values())


def _named_parts(name: str, value: object, attributes: Sequence[str]) -> dict[str, object]:
    """Of an object, only the attributes that the line names, if it names any."""
    fields = attributes_of(value)
    parts: dict[str, object] = {}
    for attribute in attributes if name.count(".") < 3 else ():
        if attribute in fields:
            parts |= _named_parts(f"{name}.{attribute}", fields[attribute], attributes)
    return parts or {name: value}


@cache
def _names_by_line(code: CodeType) -> dict[int, tuple[list[str], list[str]]]:
    """The variables and the attributes that each line uses."""
    names: dict[int, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for step in dis.get_instructions(code):
        line = step.positions.lineno if step.positions else None
        is_attribute = step.opname.endswith(("_ATTR", "_METHOD"))
        is_variable = any(word in step.opname for word in ("FAST", "NAME", "GLOBAL", "DEREF"))
        if line and (is_attribute or is_variable):
            used = step.argval if isinstance(step.argval, tuple) else (step.argval,)
            names[line][is_attribute].extend(name for name in used if isinstance(name, str))
    return names


def origin_among(
    sightings: Sequence[Sighting], clues: Sequence[Clue], request: int, earlier: int
) -> tuple[Origin, ...]:
    """`request` and `earlier` count the requests that were sent ahead of the two in question."""

    def seen(number: int, in_earlier: bool) -> list[Read]:
        own = [each for each in sightings if each.clue == number]
        if not in_earlier:
            return [each.read for each in own if earlier < each.requests_sent <= request]
        before = [each for each in own if each.requests_sent <= earlier]
        return [each.read for each in before if each.requests_sent == before[-1].requests_sent]

    for number, clue in enumerate(clues):
        if clue == BREAKPOINTS:
            found = [s.read for s in sightings if s.clue == number and s.requests_sent <= request][
                -1:
            ]
        else:
            found = seen(number, clue.in_earlier)
        # If the earlier request began with this list too, the fault is what was done to it then.
        has_twin = any(other.is_about_list and other.in_earlier for other in clues)
        if clue.is_about_list and not clue.in_earlier and has_twin and seen(number, True):
            continue
        if found:
            return (Origin(found[0]),)
    return ()


def last_line_before(sightings: Sequence[Sighting], request: int) -> tuple[Origin, ...]:
    lines = [s.read for s in sightings if s.clue == LAST_LINE and s.requests_sent == request]
    return tuple(Origin(read, probable=True) for read in lines[-1:])
