"""`midnight`: the date changes."""

from collections.abc import Iterator
from contextlib import contextmanager

from pytest_prefixguard.mutations.clock import DAY, clock
from pytest_prefixguard.mutations.mutation import Mutation


@contextmanager
def _next_day() -> Iterator[None]:
    clock.move_to(clock.moment + DAY, still_for=clock.still_for)
    yield


MUTATION = Mutation(
    "midnight",
    "when the date does",
    advice="state-in-system",
    apply=_next_day,
    reads=frozenset({"clock"}),
    from_start=True,
)
