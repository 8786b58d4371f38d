"""`clock`: minutes and the hour move within one day. Also the child's clock itself."""

import asyncio
import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

from pytest_prefixguard.mutations import reads
from pytest_prefixguard.mutations.mutation import Mutation
from pytest_prefixguard.mutations.plain_clock import PlainClock
from pytest_prefixguard.sandbox.patching import when_imported, wrap_function, wrap_method

MINUTE, HOUR, DAY = 60, 3600, 86400
# An hour cannot end without a midnight in some zone. From 01:07 to 02:20 UTC that is UTC-2 alone,
# and a difference only counts if the second window, whose midnights are elsewhere, shows it too.
WINDOWS = (HOUR + 7 * MINUTE, 9 * HOUR + 7 * MINUTE)
STEP = HOUR + 13 * MINUTE + 29

_NS = 10**9
_real_ns = time.monotonic_ns


class Setting(NamedTuple):
    """What another process needs in order to keep the same time."""

    moment: int
    still_for: float
    last_step: int


class Clock:
    """Wall time that can be set, and monotonic time that follows it forwards."""

    def __init__(self) -> None:
        self.moment = 0
        """Where the wall clock was last set, in seconds since the epoch."""
        self.loop_skew = 0.0
        """What event loops add to real time. They ignore every other move."""
        self.met_freeze = False
        """Set whenever a clock that a test froze is read."""
        self._set_at = _real_ns()
        self.still_for = 0.0
        self._passed = 0
        self._last_step = 0
        self._frozen_since: int | None = None

    def move_to(self, moment: int, *, still_for: float = 0) -> None:
        """Set the clock. It ticks again after `still_for` seconds, so that no deadline hangs."""
        self._last_step = max(0, moment - self.moment) if self.moment else 0
        self._passed += self._last_step
        self.moment, self._set_at, self.still_for = moment, _real_ns(), still_for

    @property
    def setting(self) -> Setting:
        return Setting(self.moment, self.still_for, self._last_step)

    def follow(self, setting: Setting) -> None:
        self.move_to(setting.moment, still_for=setting.still_for)
        self._last_step = setting.last_step

    def skip_timers(self, seconds: float) -> None:
        """Move the monotonic clocks alone, as if a wait had lasted that long."""
        self._passed += math.ceil(seconds)

    def fresh_day(self) -> int:
        """A coming UTC midnight, far enough ahead that a cache kept for a day has expired."""
        return (self.moment // DAY + 2) * DAY

    @contextmanager
    def moving_freezes(self, since: int | None) -> Iterator[None]:
        """Add the time that has passed since that moment to any clock that a test froze."""
        previous, self._frozen_since = self._frozen_since, since
        try:
            yield
        finally:
            self._frozen_since = previous

    def install(self, moment: int, still_for: float) -> None:
        self.move_to(moment, still_for=still_for)
        ours = _take_over_wall_clock(moment)

        def time_ns(original: Callable[[object], int], traveller: object) -> int:
            if traveller is not ours:
                return original(traveller) + self._freeze_shift() * _NS
            lag = self._lag("clock")  # first, since a subprocess learns of a move as it reads
            ticked = max(0, _real_ns() - self._set_at - int(self.still_for * _NS))
            return (self.moment - lag) * _NS + ticked

        wrap_method(type(ours), "time_ns", time_ns)
        # time-machine leaves these two on the system's clock.
        wrap_function(time, "ctime", lambda real, at=None: real(time.time() if at is None else at))
        wrap_function(time, "asctime", lambda real, *at: real(*at or [time.localtime()]))
        when_imported("freezegun.api", self._follow_freezegun)
        for name in ("monotonic", "perf_counter"):
            wrap_function(time, name, lambda real: real() + self._timer_shift())
            wrap_function(time, f"{name}_ns", lambda real: real() + self._timer_shift() * _NS)
        wrap_method(asyncio.BaseEventLoop, "time", lambda *_: _real_ns() / _NS + self.loop_skew)

    def _follow_freezegun(self, api: ModuleType) -> None:
        def current_time(frozen: Callable[[], datetime]) -> Any:
            return frozen() + timedelta(seconds=self._freeze_shift())

        wrap_function(api, "get_current_time", current_time)

    def _lag(self, kind: str) -> int:
        return 0 if reads.note(kind) else self._last_step

    def _timer_shift(self) -> int:
        lag = self._lag("timer")
        return self._passed - lag

    def _freeze_shift(self) -> int:
        lag, self.met_freeze = self._lag("clock"), True
        return 0 if self._frozen_since is None else self.moment - lag - self._frozen_since


def _take_over_wall_clock(moment: int) -> object:
    try:
        time_machine = _import_time_machine()
    except ImportError:
        return PlainClock()
    return time_machine.travel(moment).start()


def _import_time_machine() -> ModuleType:
    """Import it without pytest, which is slow to load and tells a program that it is under test."""
    if "pytest" in sys.modules:
        return import_module("time_machine")
    sys.modules["pytest"] = None  # type: ignore[assignment]
    try:
        module = import_module("time_machine")
    finally:
        del sys.modules["pytest"]
    when_imported("pytest", lambda _: _add_pytest_plugin(module))
    return module


def _add_pytest_plugin(module: Any) -> None:
    """Define the names that time-machine left out, and keep those that are in use."""
    names = dict(vars(module))
    exec(module.__spec__.loader.get_code(module.__name__), names)
    names |= vars(module)
    vars(module).update(names)


clock = Clock()

# Time passes under every mutation but `repeat`, so this one has nothing more to apply.
MUTATION = Mutation(
    "clock",
    "when the clock moves",
    advice="clock-in-prefix",
    reads=frozenset({"clock", "timer"}),
    default=True,
)
