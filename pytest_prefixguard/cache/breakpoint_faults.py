"""Whether a miss that is down to breakpoints fails a test, in the light of the whole run."""

from itertools import groupby

from pytest_prefixguard.cache import breakpoints
from pytest_prefixguard.cache.miss import Miss
from pytest_prefixguard.cache.replay import breakpoints_of
from pytest_prefixguard.cache.run import Run
from pytest_prefixguard.cache.tolerance import Tolerance
from pytest_prefixguard.prefix import Cause
from pytest_prefixguard.providers.cache_rules import rules_for

_SHORT_STAY = 3  # requests for which a breakpoint may rest on one block


def is_fault(run: Run, index: int, miss: Miss, tolerance: Tolerance) -> bool:
    request = run.requests[index]
    is_lost = bool(breakpoints_of(miss.requests[0])) and breakpoints.have_none([request])
    if is_lost or miss.advice in ("marker-invalid", "marker-lifetime"):
        return True
    own = [n for n, agent in enumerate(run.agents) if agent == run.agents[index]]
    if not any(run.sent[n].usage.read for n in own):
        return rules_for(request.api, request.model).is_known and can_be_told(miss, tolerance)
    return miss.advice == "marker-missing" and _has_stopped_moving(run, index, miss, own)


def can_be_told(miss: Miss, tolerance: Tolerance) -> bool:
    """Whether the miss can be trusted.

    Allowed blocks are left out of a request, so a breakpoint may seem to cover little.
    """
    return miss.cause != Cause.BREAKPOINT or miss.advice == "no-marker" or not tolerance.allow


def is_reported_as_read(run: Run, index: int, miss: Miss, tolerance: Tolerance) -> bool:
    """Whether a response to this agent reports a read where our rules expect none."""
    is_our_rule = miss.cause == Cause.BREAKPOINT and miss.advice != "marker-lifetime"
    return is_our_rule and any(
        run.agents[hit] == run.agents[index] and not run.sent[hit].usage.read
        for hit in tolerance.reported_hits
    )


def _has_stopped_moving(run: Run, index: int, miss: Miss, own: list[int]) -> bool:
    """Whether a breakpoint that used to follow the history has stopped.

    A breakpoint on a fixed opening was never meant to move, and another may move in steps.
    """
    if len(set(breakpoints.history_positions([run.requests[n] for n in own]))) < 2:
        return False
    if "tool results" in miss.detail:
        return True
    line = [n for n in own if run.openings[n] == run.openings[index]]
    positions = breakpoints.history_positions([run.requests[n] for n in line])
    *earlier_stays, last_stay = [len(list(stay)) for _, stay in groupby(positions)] or [0]
    is_in_last_stay = index in line[-last_stay:]
    return is_in_last_stay and last_stay > max(_SHORT_STAY, 2 * max(earlier_stays, default=0))
