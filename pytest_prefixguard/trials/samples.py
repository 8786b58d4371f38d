"""Turn what a render or a test produced into a sample that compares across processes."""

import re
import traceback
from collections.abc import Coroutine, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pytest_prefixguard import terms
from pytest_prefixguard.mutations.reads import Place, Read, owner
from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.sandbox.paths import Layout, as_original
from pytest_prefixguard.trials.agent import NoConversation
from pytest_prefixguard.trials.options import Options
from pytest_prefixguard.trials.results import Sample

T = TypeVar("T")

_TEMPORARY = "<tmp>"
_NUMBERED_FOLDER = re.compile(r"(?:(?<=<tmp>[/\\]pytest[/\\])|(?<=<tmp>\\\\pytest\\\\))[\w-]+")
_LONGEST_ERROR = 300


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never suspends."""
    __tracebackhide__ = True
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]
    raise RuntimeError("a synchronous check tried to wait")


def describe(error: BaseException) -> str:
    """The error on one line, with the one at the root of it."""
    if terms.IS_COMMAND and isinstance(error, NoConversation | AssertionError):
        # The program runs in a process of its own, so this is our account of it.
        return as_original(str(error))
    chain = [error]
    while (cause := chain[-1].__cause__) and cause not in chain:
        chain.append(cause)
    ends = dict.fromkeys((error, chain[-1]))
    lines = (f"{type(e).__name__}: {' '.join(str(e).split())}".removesuffix(": ") for e in ends)
    return ", from ".join(as_original(line)[:_LONGEST_ERROR] for line in lines)


def failed_sample(error: BaseException, prefixes: tuple[Prefix, ...] = ()) -> Sample:
    places = [
        Place.of(frame.f_code, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if owner(frame.f_code.co_filename) == "project"
    ]
    raised_at = Read("error", tuple(reversed(places))) if places else None
    return Sample(prefixes, describe(error), raised_at)


@dataclass(frozen=True)
class Normaliser:
    """Hides what the harness makes vary. The random name of a `tempfile` stays: it is a fault."""

    layout: Layout
    test_name: str

    def __call__(self, prefixes: Iterable[Prefix], options: Options) -> tuple[Prefix, ...]:
        return tuple(self.one(prefix, options) for prefix in prefixes)

    def one(self, prefix: Prefix, options: Options) -> Prefix:
        prefix = prefix.without(options.allow)
        scratch = Path(self.layout.scratch)
        if scratch.parent.name in prefix.text:
            # On Windows a path may have forward slashes, or its backslashes doubled by `repr`.
            spellings = (str(scratch), scratch.as_posix(), str(scratch).replace("\\", "\\\\"))
            literals = dict.fromkeys(spellings, _TEMPORARY)
            prefix = prefix.masked([_NUMBERED_FOLDER], literals | {self.layout.copy: ""})
        tmp_path_stem = re.sub(r"\W", "_", self.test_name)[:30]
        if tmp_path_stem in prefix.text:
            prefix = prefix.masked([rf"(?<={tmp_path_stem})\d+"])
        return prefix.masked(options.mask)
