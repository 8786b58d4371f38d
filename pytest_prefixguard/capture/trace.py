"""`record()`: a log of a running agent's requests, for `prefixguard analyze` and `tools`."""

import logging
import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import orjson

from pytest_prefixguard.capture.recorder import Capture
from pytest_prefixguard.capture.wire import Answer
from pytest_prefixguard.providers import Request
from pytest_prefixguard.providers.contents import without_text
from pytest_prefixguard.providers.responses import events_of, id_of, usage_of
from pytest_prefixguard.providers.tool_use import calls_in, definitions_in

VERSION = 1
_log = logging.getLogger("pytest_prefixguard")


@contextmanager
def record(path: str | os.PathLike[str], *, content: bool = False) -> Iterator[None]:
    """Append a line to `path` for each model request that this process sends, from any thread.

    A line has digests, sizes, usage and the names of tools and their arguments. With `content` it
    has the prompt's text too. It never has a header, a URL or a key.
    """
    trace = _Trace(os.path.abspath(path), content)
    try:
        with Capture(listener=trace.begin):
            yield
    finally:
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
        """Requests whose responses were never read to the end."""
        for ticket in list(self._pending):
            self._finish(ticket, Answer(0, "", b""))

    def _finish(self, ticket: object, answer: Answer) -> None:
        with self._quietly(), suppress(KeyError):
            process, timestamp, request = self._pending.pop(ticket)
            if process == os.getpid():  # a fork inherits what its parent still awaits
                self._append(_line(request, timestamp, answer, self._content))

    def _append(self, line: bytes) -> None:
        """One write to a file that is opened for appending, which no other writer can split."""
        flags = os.O_RDWR | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)
        with open(os.open(self._path, flags, 0o600), "r+b", buffering=0) as file:
            status = os.fstat(file.fileno())
            if not line and stat.S_ISREG(status.st_mode):
                os.chmod(self._path, 0o600)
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
        "continues": request.continues,
        "inherits_head": request.inherits_head,
        "names_cache": request.names_cache,
        "lifetime": request.lifetime,
        "caches_to_end": request.caches_to_end,
        "blocks": request.prompt.blocks
        if content
        else list(map(without_text, request.prompt.blocks)),
        "tools": definitions_in(request),
        "calls": calls_in(request),
    }
    return orjson.dumps(line, default=tuple, option=orjson.OPT_APPEND_NEWLINE)
