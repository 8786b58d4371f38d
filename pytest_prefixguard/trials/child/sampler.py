"""Take one sample: set the clock, apply some mutations, and render."""

import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace

from pytest_prefixguard.mutations import reads
from pytest_prefixguard.mutations.clock import STEP, WINDOWS, clock
from pytest_prefixguard.mutations.mutation import Mutation
from pytest_prefixguard.trials.results import Sample
from pytest_prefixguard.trials.samples import describe

Take = Callable[[], Awaitable[Sample]]
"""Renders once. It suspends only for an async test, so a sync caller needs no event loop."""

_SLOW_SECONDS = 3
_real_time = time.monotonic


class BrokenMutation(Exception):
    """A mutation could not be applied or undone."""


@contextmanager
def _applied(mutation: Mutation) -> Iterator[None]:
    # A render's own errors are in its sample, so whatever is raised here is the mutation's.
    try:
        with mutation.apply():
            yield
    except BrokenMutation:
        raise
    except Exception as error:
        raise BrokenMutation(f"the mutation {mutation.name} failed: {describe(error)}") from None


@dataclass
class Sampler:
    take: Take
    undo: Callable[[], object] = lambda: None
    """Takes back what the last sample wrote. The turns of a conversation keep it."""
    still_for: float = 0
    """Seconds for which the clock is stopped in each sample."""
    start: int = 0
    """The first sample's moment. A clock that the test froze moves by the time since."""
    window: int = 0
    """The span of the day to use. It changes if a date in the prefix turns over in the first."""
    is_slow: bool = False
    """The latest sample took seconds, so a failure is explained with as few more as will do."""
    starts_anew: bool = False
    """Each sample is a new process, so no cache of the last one has to expire."""
    _baselines: dict[tuple[int, float], tuple[int, Sample]] = field(default_factory=dict)

    def next_morning(self, *, other_window: bool = False) -> int:
        return clock.fresh_day() + WINDOWS[self.window != other_window]

    async def sample(self, moment: int, mutations: Sequence[Mutation] = ()) -> Sample:
        self.start = self.start or moment
        self.undo()
        clock.move_to(moment, still_for=self.still_for)
        with ExitStack() as stack:
            stack.enter_context(clock.moving_freezes(self.start))
            for mutation in mutations:
                stack.enter_context(_applied(mutation))
            with reads.recording() as log:
                started = _real_time()
                sample = await self.take()
        self.is_slow = _real_time() - started > _SLOW_SECONDS
        return replace(sample, reads=tuple(log))

    async def baseline(self, *, other_window: bool = False) -> tuple[int, Sample]:
        """A morning, and a sample of it without mutations. A new process needs only one."""
        key = self.window != other_window, self.still_for
        if not self.starts_anew or key not in self._baselines:
            morning = self.next_morning(other_window=other_window)
            self._baselines[key] = morning, await self.sample(morning)
        return self._baselines[key]

    async def pair(
        self,
        mutations: Sequence[Mutation],
        *,
        other_window: bool = False,
        spares: Callable[[reads.Read], bool] = lambda read: False,
    ) -> tuple[Sample, Sample]:
        """Take two samples on one morning, far enough apart for caches to expire."""
        morning, before = await self.baseline(other_window=other_window)
        clock.move_to(morning)  # a spared read sees the time before the last move
        with reads.sparing(spares):
            return before, await self.sample(morning + STEP, mutations)
