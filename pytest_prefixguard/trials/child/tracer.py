"""Trace the project's code, to find the line at which a value first shows a request's fault.

The variables that a line names are inspected before and after it runs. A line is blamed if one of
them gains a clue, or if it passes or returns a value that has one and that it did not start with,
or if it builds a new string that has one.
"""

import dis
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import contextmanager
from time import process_time
from types import FrameType
from typing import Any, NamedTuple

from pytest_prefixguard.mutations.reads import Read, owner, read_at
from pytest_prefixguard.trials.child.line_names import names_on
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
    is_copy: bool = False
    """The line only took the clue over from another of its variables."""
    is_fresh: bool = False
    """No value has had the very text that matched."""


class Tracer:
    def __init__(
        self,
        clues: Sequence[Clue],
        requests_sent: Callable[[], int],
        report: Callable[[Sighting], object],
    ) -> None:
        self._clues, self._requests_sent, self._report = clues, requests_sent, report
        self._inspector = Inspector(clues)
        self._removals = {number for number, clue in enumerate(clues) if clue.is_removed}
        self._lines: dict[FrameType, tuple[int, _Shown]] = {}
        """For each running frame, its current line and what its variables showed before it."""
        self._visits = Counter[object]()
        self._breakpoint_changes: set[object] = set()
        self._lock = threading.RLock()
        self._deadline = process_time() + _MOST_SECONDS
        self._is_on = False
        self.is_wanted: Callable[[int], bool] = lambda requests_sent: True
        """Whether lines are inspected once that many requests have been sent."""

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
                gained = self._arguments(frame) - _all_of(shown)
                self._blame(caller, line, gained, set())
        return self._on_event

    def _on_event(self, frame: FrameType, event: str, value: Any) -> Any:
        if frame not in self._lines and not (self._is_on and self._is_wanted_now()):
            return self._on_event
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
            self._inspector.take_new_clues()  # what the line starts with is not of its making
            if read := read_at("request", frame):
                self._report(Sighting(sent, LAST_LINE, read))

    def _finish_line(self, frame: FrameType, returned: object) -> None:
        if frame not in self._lines:
            return
        line, before = self._lines.pop(frame)
        after = self._shown_on(frame, line)
        gained = set().union(*(shown - before.get(name, set()) for name, shown in after.items()))
        gained |= self._inspector.inspect(returned) - _all_of(before)
        # A variable that is only assigned, as a loop's is, has merely moved on to another value.
        loaded = names_on(frame.f_code, line).loaded
        used = {name: shown for name, shown in before.items() if name.partition(".")[0] in loaded}
        self._blame(frame, line, gained, _all_of(used) - _all_of(after), _all_of(before))
        for name, shown in used.items():
            self._report_at(frame, line, (shown - after.get(name, shown)) & self._removals)

    def _is_wanted_now(self) -> bool:
        return self.is_wanted(self._requests_sent())

    def _may_inspect(self, frame: FrameType) -> bool:
        if not self._is_wanted_now():
            return False
        place = frame.f_code, frame.f_lineno, self._requests_sent()
        self._visits[place] += 1
        return self._visits[place] <= _MOST_VISITS and process_time() < self._deadline

    def _arguments(self, frame: FrameType) -> set[object]:
        names = [name for name in frame.f_locals if name not in frame.f_code.co_freevars]
        shown = _all_of({name: self._inspector.inspect(frame.f_locals[name]) for name in names})
        return {each for each in shown if isinstance(each, int)}

    def _shown_on(self, frame: FrameType, line: int) -> _Shown:
        variables, attributes, _ = names_on(frame.f_code, line)
        scope, values = frame.f_locals, dict[str, object]()
        for name in variables:
            value = scope[name] if name in scope else frame.f_globals.get(name)
            values |= _named_parts(name, value, attributes)
        return {name: self._inspector.inspect(value) for name, value in values.items()}

    def _blame(
        self,
        frame: FrameType,
        line: int,
        gained: set[object],
        lost: set[object],
        had: Set[object] = frozenset(),
    ) -> None:
        numbers = {each for each in gained if isinstance(each, int)}
        if BREAKPOINTS in self._clues:
            changes = {("+", each) for each in gained - numbers} | {("-", each) for each in lost}
            if changes - self._breakpoint_changes:
                self._breakpoint_changes |= changes
                numbers.add(self._clues.index(BREAKPOINTS))
        news = self._inspector.take_new_clues()
        fresh = {number for number, is_fresh in news.items() if is_fresh}
        self._report_at(frame, line, (numbers | set(news)) - self._removals, had, fresh)

    def _report_at(
        self,
        frame: FrameType,
        line: int,
        numbers: Set[object],
        had: Set[object] = frozenset(),
        fresh: Set[int] = frozenset(),
    ) -> None:
        if numbers and (read := read_at("trace", frame)):
            read = read._replace(stack=(read.stack[0]._replace(line=line), *read.stack[1:]))
            for number in numbers:
                assert isinstance(number, int)
                sent = self._requests_sent()
                self._report(Sighting(sent, number, read, number in had, number in fresh))


def _is_at_yield(frame: FrameType) -> bool:
    return dis.opname[frame.f_code.co_code[frame.f_lasti]] in ("YIELD_VALUE", "RESUME")


def _all_of(shown: _Shown) -> set[object]:
    return set().union(*shown.values())


def _named_parts(name: str, value: object, attributes: Set[str]) -> dict[str, object]:
    """Of an object, only the attributes that the line names, if it names any."""
    fields = attributes_of(value)
    parts: dict[str, object] = {}
    for attribute in attributes if name.count(".") < 3 else ():
        if attribute in fields:
            parts |= _named_parts(f"{name}.{attribute}", fields[attribute], attributes)
    return parts or {name: value}


def origin_among(
    sightings: Sequence[Sighting], clues: Sequence[Clue], request: int, earlier: int
) -> tuple[Origin, ...]:
    """Choose the line to blame among the sightings.

    `request` and `earlier` count the requests that were sent ahead of the two in question.
    """

    def seen(number: int, in_earlier: bool) -> list[Sighting]:
        own = [s for s in sightings if s.clue == number and s.requests_sent <= request]
        if clues[number] == BREAKPOINTS:
            return own[-1:]
        if not in_earlier:
            return [each for each in own if earlier < each.requests_sent]
        before = [each for each in own if each.requests_sent <= earlier]
        return [each for each in before if each.requests_sent == before[-1].requests_sent]

    # If the earlier request began with a list too, the fault is what was then added to that list.
    was_added_to = any(
        not each.is_copy
        for number, clue in enumerate(clues)
        if clue.is_about_list and clue.in_earlier
        for each in seen(number, in_earlier=True)[:1]
    )
    for number, clue in enumerate(clues):
        is_later_list = clue.is_about_list and not clue.in_earlier
        if is_later_list and was_added_to and seen(number, in_earlier=True):
            continue
        if found := seen(number, clue.in_earlier):
            return (Origin(next((each for each in found if each.is_fresh), found[0]).read),)
    return ()


def last_line_before(sightings: Sequence[Sighting], request: int) -> tuple[Origin, ...]:
    lines = [s.read for s in sightings if s.clue == LAST_LINE and s.requests_sent == request]
    return tuple(Origin(read, probable=True) for read in lines[-1:])
