"""After a failure, find the line that lets the volatile value in."""

import re
import sys
import threading
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from pytest_prefixguard.cache.miss import Miss
from pytest_prefixguard.mutations import repeat
from pytest_prefixguard.mutations.mutation import Mutation
from pytest_prefixguard.mutations.reads import Read, owner, read_at
from pytest_prefixguard.prefix import Difference
from pytest_prefixguard.trials import comparing, origins
from pytest_prefixguard.trials.child.sampler import Sampler
from pytest_prefixguard.trials.child.subprocess_tracer import TracerWithSubprocesses
from pytest_prefixguard.trials.child.tracer import Sighting, origin_among
from pytest_prefixguard.trials.clues import clues_for
from pytest_prefixguard.trials.results import Origin, Sample, Span

_MOST_SUSPECTS = 12
_RANDOM_MODULES = {"uuid", "random", "secrets", "tempfile", repeat.__name__}
_TRIES = 8
_SHORTEST_MATCH = 4


async def by_tracing(miss: Miss, run_again: Callable[[], Awaitable[object]]) -> tuple[Origin, ...]:
    """Find the origin of a difference between two runs, by tracing the second one again."""
    clues = [clue for clue in clues_for(miss) if not clue.in_earlier]
    sightings: list[Sighting] = []
    with TracerWithSubprocesses(clues, lambda: 0, sightings.append).tracing():
        await run_again()
    return origin_among(sightings, clues, 0, -1)


async def by_sparing(
    sampler: Sampler, mutation: Mutation, after: Sample, noise: list[Span]
) -> tuple[Origin, ...]:
    """Find the origin by mutating one read at a time, or else by exempting one read at a time."""
    suspects = origins.suspects(after, mutation.reads)[:_MOST_SUSPECTS]
    if len(suspects) <= 1:
        return tuple(map(Origin, suspects))

    async def changes(spared: Collection[Read]) -> list[Span]:
        pair = await sampler.pair([mutation], spares=spared.__contains__)
        return comparing.unexplained(comparing.spans(*pair), noise)

    enough = [(await changes(set(suspects) - {read}), read) for read in suspects]
    if guilty := sorted((found for found in enough if found[0]), key=lambda found: found[0][0]):
        return tuple(Origin(read) for _, read in guilty)
    for read in suspects:  # a cached time needs two reads: the cache's own, and then the value's
        if not await changes({read}):
            return (Origin(read),)
    return (Origin(suspects[0], probable=True),)


async def by_halving(
    sampler: Sampler, mutation: Mutation, before: Sample, after: Sample, noise: list[Span]
) -> tuple[Origin, ...]:
    """For a slow render: show the mutation to half of the suspects at a time.

    It finds the read behind the first change, since that is the one that the failure quotes.
    """
    first_change = sorted(comparing.unexplained(comparing.spans(before, after), noise))[:1]
    everyone = suspects = origins.suspects(after, mutation.reads)

    async def are_enough(shown: list[Read]) -> bool:
        pair = await sampler.pair([mutation], spares=(set(everyone) - set(shown)).__contains__)
        return not comparing.unexplained(first_change, comparing.spans(*pair))

    is_proven = False
    while len(suspects) > 1:
        half = len(suspects) // 2
        is_proven = await are_enough(suspects[:half])
        suspects = suspects[:half] if is_proven else suspects[half:]
    return (Origin(suspects[0]),) if is_proven or await are_enough(suspects) else ()


class _Returns:
    """The values that random sources and the project's own functions return."""

    def __init__(self) -> None:
        self.drawn: list[tuple[Read, str]] = []
        self.built: list[tuple[Read, str]] = []

    @contextmanager
    def watching(self) -> Iterator[None]:
        previous = sys.getprofile()
        threading.setprofile(self._profile)
        sys.setprofile(self._profile)
        try:
            yield
        finally:
            sys.setprofile(previous)
            threading.setprofile(None)

    def _profile(self, frame: FrameType, event: str, value: Any) -> None:
        if event != "return" or value is None:
            return
        is_text = isinstance(value, str | int | float)
        if frame.f_globals.get("__name__") in _RANDOM_MODULES:
            is_printable = is_text or type(value).__name__ in ("UUID", "list")
            if (is_printable or isinstance(value, bytes)) and (read := read_at("draw", frame)):
                self.drawn.append((read, value.hex() if isinstance(value, bytes) else str(value)))
        elif is_text and owner(frame.f_code.co_filename) == "project":
            self.built += [(read, str(value)) for read in [read_at("return", frame)] if read]


def _changed_word(difference: Difference) -> str:
    head = re.search(r"\w*$", difference.after[: difference.column])
    tail = re.match(r"\w*", difference.after[difference.column :])
    return (head[0] if head else "") + (tail[0] if tail else "")


def _shows(value: str, word: str) -> bool:
    value = value.replace("-", "")
    if word in re.findall(r"\w+", value):
        return True
    pieces = [piece for piece in word.split("_") if len(piece) >= _SHORTEST_MATCH]
    return any(piece in value for piece in pieces) or (len(value) > 1 and value in word)


async def by_value(sampler: Sampler) -> tuple[Origin, ...]:
    """Match the changed text with what random sources returned. Else guess who built it."""
    before = await sampler.sample(morning := sampler.next_morning())
    for _ in range(_TRIES):
        with (returns := _Returns()).watching():
            after = await sampler.sample(morning)
        miss = comparing.miss_between(before, after)
        if miss and (difference := miss.difference):
            break
    else:
        return ()
    word = _changed_word(difference)
    matches = [(len(value), read) for read, value in returns.drawn if word and _shows(value, word)]
    if matches:
        return (Origin(max(matches, key=lambda match: (match[1].library is None, match[0]))[1]),)
    draws = [
        read for read in origins.suspects(after, {"draw", "entropy", "timer"}) if not read.library
    ]
    builders = [read for read, value in returns.built if word and word in value]
    return tuple(Origin(read, probable=True) for read in [*draws, *builders][:1])
