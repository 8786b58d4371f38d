"""`record()`: a log of a running agent's requests, for `prefixguard analyze` and `tools`."""

import logging
import os
import re
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import orjson

from pytest_prefixguard.capture.recorder import Capture
from pytest_prefixguard.capture.routing import active
from pytest_prefixguard.capture.tee import close_open_tees
from pytest_prefixguard.capture.wire import Answer
from pytest_prefixguard.providers import Request
from pytest_prefixguard.providers.contents import without_text
from pytest_prefixguard.providers.responses import events_of, id_of, model_of, tiers_of, usage_of
from pytest_prefixguard.providers.tool_use import calls_in, definitions_in
from pytest_prefixguard.system.files import make_private, open_private

VERSION = 2
_LINE_START = b'{"version":%d,"recorder":"prefixguard"' % VERSION
_ANY_LINE_START = re.compile(rb'\{"version": ?\d+, ?"recorder": ?"prefixguard"')
_log = logging.getLogger("pytest_prefixguard")


@contextmanager
def record(path: str | os.PathLike[str], *, content: bool = False) -> Iterator[None]:
    """Append a line to `path` for each model request that this process sends, from any thread.

    A line has digests, sizes, usage and the names of tools and their arguments. With `content` it
    has the prompt's text too. It never has a header, a URL or a key. A file that exists and is
    not a trace is left alone, with a logged warning.
    """
    trace = _Trace(os.path.abspath(path), content)
    try:
        with Capture(listener=trace.begin):
            yield
    finally:
        if not active:
            close_open_tees()
        trace.flush()


class _Trace:
    def __init__(self, path: str, content: bool) -> None:
        self._path, self._content = path, content
        self._pending: dict[object, tuple[int, float, Request]] = {}
        self._has_warned = False
        with self._quietly():
            self._append(b"")

    def begin(self, request: Request) -> Callable[[Answer], None]:
        self._pending[ticket := object()] = (os.getpid(), time.time(), request)
        return partial(self._finish, ticket)

    def flush(self) -> None:
        """Write the requests that are still waiting for their responses."""
        for ticket in list(self._pending):
            self._finish(ticket, Answer(0, "", b""))

    def _finish(self, ticket: object, answer: Answer) -> None:
        with self._quietly(), suppress(KeyError):
            process, timestamp, request = self._pending.pop(ticket)
            if process == os.getpid():  # a fork inherits what its parent still awaits
                self._append(_line(request, timestamp, answer, self._content))

    def _append(self, line: bytes) -> None:
        """One write to a file that is opened for appending, which no other writer can split."""
        with open_private(self._path) as file:
            status = os.fstat(file.fileno())
            is_file = stat.S_ISREG(status.st_mode)
            if is_file and not _starts_a_trace(file.read(64)):
                raise ValueError("the file exists and is not a trace")
            if is_file and not line:
                make_private(self._path)
                file.seek(max(status.st_size - 1, 0))
                line = b"" if file.read(1) in (b"", b"\n") else b"\n"  # after a crash
            file.write(line)

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the agent's call matters more than its record
            if not self._has_warned:
                self._has_warned = True
                _log.warning("prefixguard cannot record to %s: %s", self._path, error)


def _starts_a_trace(head: bytes) -> bool:
    """Whether the file starts as a trace does.

    An empty file counts, and so does a first line that a crash has cut short.
    """
    first_line = re.sub(rb"\d+", b"%d" % VERSION, head.partition(b"\n")[0], count=1)
    is_cut_short = bool(first_line[1:]) and _LINE_START.startswith(first_line)
    return not head or is_cut_short or bool(_ANY_LINE_START.match(head))


def _line(request: Request, timestamp: float, answer: Answer, content: bool) -> bytes:
    events = events_of(answer.body)
    usage = usage_of(events)
    line = {
        "version": VERSION,
        "recorder": "prefixguard",
        "timestamp": timestamp,
        "api": request.api,
        "model": request.model,
        "status": answer.status,
        "usage": usage and usage._asdict(),
        "response_id": id_of(events),
        "response_model": model_of(events),
        "tiers": tiers_of(events),
        "continues": request.continues,
        "inherits_head": request.inherits_head,
        "names_cache": request.names_cache,
        "lifetime": request.lifetime,
        "caches_to_end": request.caches_to_end,
        "blocks": request.prompt.blocks
        if content
        else list(map(without_text, request.prompt.blocks)),
        "tools": definitions_in(request, cached=False),
        "calls": calls_in(request, cached=False),
    }
    return orjson.dumps(line, default=tuple, option=orjson.OPT_APPEND_NEWLINE)
