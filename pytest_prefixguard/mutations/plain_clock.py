"""Take over the wall clock without time-machine, which another environment's Python may lack."""

import time
from datetime import UTC, date, datetime, tzinfo
from typing import Any

from pytest_prefixguard.mutations.set_order import replace_method
from pytest_prefixguard.sandbox.patching import wrap_function

_real_time_ns = time.time_ns


class PlainClock:
    """Like time-machine's traveller, it takes every time from its method `time_ns`."""

    def __init__(self) -> None:
        wrap_function(time, "time_ns", lambda real: self.time_ns())
        wrap_function(time, "time", lambda real: self._seconds())
        for name in ("localtime", "gmtime"):
            wrap_function(time, name, self._at_or_now)
        wrap_function(
            time, "strftime", lambda real, form, *at: real(form, *at or [time.localtime()])
        )

        def now(cls: type[datetime], tz: tzinfo | None = None) -> datetime:
            return cls.fromtimestamp(self._seconds(), tz)

        def utcnow(cls: type[datetime]) -> datetime:
            return now(cls, UTC).replace(tzinfo=None)

        def today(cls: Any) -> Any:
            return cls.fromtimestamp(self._seconds())

        for owner, method in ((datetime, now), (datetime, utcnow), (date, today)):
            replace_method(owner, method.__name__, classmethod(method))

    def time_ns(self) -> int:
        return _real_time_ns()

    def _seconds(self) -> float:
        return self.time_ns() / 10**9

    def _at_or_now(self, real: Any, at: float | None = None) -> Any:
        return real(self._seconds() if at is None else at)
