"""Hypothesis, driven one example at a time, so that a trial may await between examples."""

import sys
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

T = TypeVar("T")
Found = TypeVar("Found")


async def smallest_failure(
    strategy: Any, examples: int, fails: Callable[[T], Awaitable[Found | None]]
) -> tuple[T, Found] | None:
    """The simplest value for which `fails` gives something. The search is the same on each run."""
    asked: SimpleQueue[tuple[T] | BaseException | None] = SimpleQueue()
    answers: SimpleQueue[bool] = SimpleQueue()

    def ask(value: T) -> bool:
        asked.put((value,))
        return answers.get()

    def search() -> None:
        try:
            _find(strategy, examples, ask)
            asked.put(None)
        except BaseException as error:
            asked.put(error)

    last = None
    with _without_traces():
        threading.Thread(target=search, daemon=True).start()
        while isinstance(question := asked.get(), tuple):
            found = await fails(question[0])
            last = (question[0], found) if found is not None else last  # it ends on the simplest
            answers.put(found is not None)
    if question and last is None:
        raise question
    return last


def simplest(strategy: Any) -> Any:
    with _without_traces():
        return _find(strategy, 1, lambda value: True)


def _find(strategy: Any, examples: int, condition: Callable[[Any], bool]) -> Any:
    from hypothesis import HealthCheck, Phase, Verbosity, errors, find, settings

    chosen = settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        phases=(Phase.generate, Phase.shrink),
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    with suppress(errors.NoSuchExample):
        return find(strategy, condition, settings=chosen)


@contextmanager
def _without_traces() -> Iterator[None]:
    """Keep Hypothesis from writing files and from timing out.

    Hypothesis would write into the project, and give up shrinking as our clock leaps.
    """
    from hypothesis import configuration
    from hypothesis.internal.conjecture import engine

    home, patience = (
        vars(configuration)["__hypothesis_home_directory"],
        engine.MAX_SHRINKING_SECONDS,
    )
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        configuration.set_hypothesis_home_dir(scratch)
        vars(engine)["MAX_SHRINKING_SECONDS"] = sys.maxsize
        try:
            yield
        finally:
            vars(engine)["MAX_SHRINKING_SECONDS"] = patience
            configuration.set_hypothesis_home_dir(home)
