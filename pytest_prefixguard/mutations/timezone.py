"""`timezone`: the machine is in another time zone."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

from pytest_prefixguard.mutations.mutation import Mutation


@contextmanager
def _another_zone() -> Iterator[None]:
    if not hasattr(time, "tzset"):
        raise OSError("this system cannot change the time zone of a running process")
    # POSIX rules, which need no zone database: UTC+5:45, or UTC-9:30 for those who live there.
    zone = "MART9:30" if time.timezone == -20700 else "NPT-5:45"
    try:
        with mock.patch.dict(os.environ, TZ=zone):
            time.tzset()
            yield
    finally:
        time.tzset()


MUTATION = Mutation(
    "timezone",
    "with the machine's time zone",
    apply=_another_zone,
    reads=frozenset({"clock"}),
    alone=True,
    from_start=hasattr(time, "tzset"),
)
