"""Trace the turns of a conversation in which a finding's two requests are built."""

import inspect
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext

from pytest_prefixguard.mutations import reads
from pytest_prefixguard.trials.child.subprocess_tracer import TracerWithSubprocesses
from pytest_prefixguard.trials.child.tracer import Sighting, last_line_before, origin_among
from pytest_prefixguard.trials.clues import BREAKPOINTS, clues_for
from pytest_prefixguard.trials.conversation import LiveConversation
from pytest_prefixguard.trials.results import Finding, Origin


class TurnTrace:
    def __init__(self, finding: Finding, live: LiveConversation) -> None:
        assert finding.miss
        assert finding.position
        self._position, self._clues = finding.position, clues_for(finding.miss)
        self._sightings: list[Sighting] = []
        first = 0 if BREAKPOINTS in self._clues else self._position.earlier
        self._tracer = TracerWithSubprocesses(
            self._clues, live.requests_sent, self._sightings.append, first
        )

    def during(self, turn: int) -> AbstractContextManager[None]:
        """Trace one turn, if it is needed.

        An agent may set a breakpoint once, as it starts, so the first turn counts for those.
        """
        is_wanted = 0 <= self._position.turn - turn <= 1 or (
            turn == 1 and BREAKPOINTS in self._clues
        )
        return self._tracer.tracing() if is_wanted else nullcontext()

    def origins(self) -> tuple[Origin, ...]:
        request, earlier = self._position[:2]
        found = origin_among(self._sightings, self._clues, request, earlier)
        return found or last_line_before(self._sightings, request)


async def in_installed_agent(
    send: object, trace_again: Callable[[], Awaitable[tuple[Origin, ...]]]
) -> tuple[Origin, ...]:
    """If no line of the project ran and `send` is an installed package's, blame that package."""
    module = inspect.getmodule(send)
    if not module or reads.owner(getattr(module, "__file__", None) or "<>") != "library":
        return ()
    with reads.claiming(module.__name__.partition(".")[0]):
        return await trace_again()
