"""Trace Python subprocesses too. They get the clues, and write down their sightings."""

import sys
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from types import FrameType
from typing import Any, NamedTuple

from pytest_prefixguard.mutations import reads
from pytest_prefixguard.trials.child.tracer import Sighting, Tracer
from pytest_prefixguard.trials.clues import Clue


class TraceOrder(NamedTuple):
    number: int
    clues: Sequence[Clue]
    requests_sent: int


class TracerWithSubprocesses(Tracer):
    """A subprocess cannot tell where a turn begins, so it traces from `first_request` on."""

    def __init__(
        self,
        clues: Sequence[Clue],
        requests_sent: Callable[[], int],
        report: Callable[[Sighting], object],
        first_request: int = 0,
    ) -> None:
        super().__init__(clues, requests_sent, report)
        number = next(_numbers)
        self.order: Callable[[], TraceOrder] = lambda: TraceOrder(number, clues, requests_sent())
        self.report, self.first_request = report, first_request
        _alive.clear()
        _alive[number] = self

    @contextmanager
    def tracing(self) -> Iterator[None]:
        try:
            with super().tracing():
                yield
        finally:
            reads.collect_others()


_numbers = count(1)
_alive = weakref.WeakValueDictionary[int, TracerWithSubprocesses]()


def current_order() -> TraceOrder | None:
    for tracer in list(_alive.values()):
        if (order := tracer.order()).requests_sent >= tracer.first_request:
            return order
    return None


def report(number: int, sighting: Sighting) -> None:
    if tracer := _alive.get(number):
        tracer.report(sighting)


class OrderedTrace:
    """In the subprocess: traces for as long as the child asks it to."""

    def __init__(self, write: Callable[[object], object]) -> None:
        self._write, self._tracing = write, ExitStack()
        self._number = self._requests_sent = 0

    def follow(self, order: TraceOrder | None) -> None:
        number = order.number if order else 0
        self._requests_sent = order.requests_sent if order else 0
        if number == self._number:
            return
        self._number = number
        self._tracing.close()
        if order:
            tracer = Tracer(
                order.clues, lambda: self._requests_sent, lambda seen: self._write((number, seen))
            )
            self._tracing.enter_context(tracer.tracing())
            _trace_running_frames()


def _trace_running_frames() -> None:
    """Trace the frames that are already running.

    A program's main loop was entered long ago, and Python traces only new calls by itself.
    """
    on_call: Any = sys.gettrace()
    frame: FrameType | None = sys._getframe()
    while frame and on_call:
        frame.f_trace = on_call(frame, "call", None)
        frame = frame.f_back
