"""From paths to entries in time order: files, folders or standard input, gzipped or not."""

import gzip
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import orjson

from pytest_prefixguard.config import ConfigError
from pytest_prefixguard.logs.entry import DAMAGED, NOT_A_REQUEST, Entry, ReadContext
from pytest_prefixguard.logs.pieces import EmptyFileError, Piece, pieces_of
from pytest_prefixguard.logs.quick_time import QuickTime
from pytest_prefixguard.logs.readers import entries_in, records_in, time_of
from pytest_prefixguard.logs.same_call import joined
from pytest_prefixguard.logs.timeline import Place, Timeline
from pytest_prefixguard.providers.responses import read_json

Progress = Callable[[str, int, int], None]
"""Takes the stage, how much of it is done, and its total, which is 0 if it is not known."""

_SUFFIXES = (".jsonl", ".ndjson", ".json", ".yaml", ".yml", ".har", ".log")
# Rotation adds a number or a date, and CloudWatch's export has nothing but a number.
_LOG_NAME = re.compile(
    rf"({'|'.join(map(re.escape, _SUFFIXES))})([-._]\d[-\d_.T]*)?(\.gz)?$|^\d+\.gz$"
)
_BUFFER = 1 << 20
_MISSHAPEN = (ValueError, TypeError, LookupError, AttributeError, RecursionError, OverflowError)


def files_under(paths: Sequence[str]) -> list[tuple[str, bool]]:
    """Each file, and whether it was named outright."""
    found = []
    for path in paths:
        if os.path.isdir(path):
            inside = (p for p in Path(path).rglob("*") if _LOG_NAME.search(p.name) and p.is_file())
            if not (logs := sorted(map(str, inside))):
                raise ConfigError(f"{path}: the folder has no {', '.join(_SUFFIXES)} file")
            found += [(name, False) for name in logs]
        else:
            found.append((path, True))
    return found


def read_logs(
    paths: Sequence[str], reading: ReadContext, progress: Progress = lambda *_: None
) -> Iterator[Entry]:
    for entry in joined(_Logs(paths, reading, progress).entries()):
        if not (entry.request or entry.conversation):
            entry.conversation = entry.model or None  # nothing shows that one model follows another
        if entry.request or entry.usage or entry.failed:
            yield entry
        else:
            reading.skip("a model request with neither a readable body nor usage")


class _Logs:
    """Two passes: the first finds each record and its time, and the second reads them in order."""

    def __init__(self, paths: Sequence[str], reading: ReadContext, progress: Progress) -> None:
        self._paths, self._reading, self._progress = paths, reading, progress
        self._files = files_under(paths)
        self._names = ["standard input" if name == "-" else name for name, _ in self._files]
        self._timeline = Timeline()
        self._without_requests = set(range(len(self._files)))
        self._refused: set[int] = set()
        self._line = self._item = 0

    def entries(self) -> Iterator[Entry]:
        self._index()
        try:
            for done, (place, data) in enumerate(self._timeline.in_order()):
                self._progress("Reading", done, len(self._timeline))
                if place.file not in self._refused:
                    records = self._parsed(data, place)
                    # A piece whose time was found without parsing may still wrap its records.
                    for record in records if records is data else self._records(records, place):
                        yield from self._entries(record, place)
        except (OSError, EOFError, zlib.error) as error:
            raise ConfigError(f"a log changed while it was read: {error}") from None
        yield from self._reading.awaiting_results.values()
        for file in sorted(self._without_requests - self._refused):
            self._give_up(file, f"{self._names[file]}: it has no model request in a known format")
        if len(self._without_requests) == len(self._files):
            paths = ", ".join(self._paths)
            raise ConfigError(f"{paths}: no file has a model request in a known format")

    def _index(self) -> None:
        sizes = [os.path.getsize(name) if os.path.isfile(name) else 0 for name, _ in self._files]
        done, total = 0, sum(sizes) if all(sizes) else 0
        for file, shown in enumerate(self._names):
            try:
                for position in self._index_file(file):
                    self._progress("Sorting", done + position, total)
            except EOFError:
                self._reading.warn(f"{shown}: the compressed file is cut off; the rest is skipped")
                self._reading.skip("the end of a compressed file that is cut off")
            except (OSError, zlib.error, ConfigError) as error:
                self._give_up(file, f"{shown}: {getattr(error, 'strerror', None) or error}")
                if not isinstance(error, EmptyFileError):
                    self._reading.skip("a file that cannot be read")
            done += sizes[file]

    def _index_file(self, file: int) -> Iterator[int]:
        """Yields how many of the file's bytes were read."""
        name, clock = self._files[file][0], QuickTime()
        self._line = self._item = 0
        with ExitStack() as stack:
            raw: Any = (
                sys.stdin.buffer if name == "-" else stack.enter_context(open(name, "rb", _BUFFER))
            )
            is_gzip = hasattr(raw, "peek") and raw.peek(2).startswith(b"\x1f\x8b")
            is_file = name != "-" and os.path.isfile(name)
            self._timeline.start_file(name, is_gzip=is_gzip)
            stream: Any = stack.enter_context(gzip.GzipFile(fileobj=raw)) if is_gzip else raw
            for piece in pieces_of(
                stream, lambda line, why: self._damaged(Place(file, line, -1), why)
            ):
                self._add(file, piece, clock, piece.offset if is_file else None)
                yield raw.tell() if is_file else piece.offset

    def _add(self, file: int, piece: Piece, clock: QuickTime, offset: int | None) -> None:
        if piece.line != self._line:
            self._line, self._item = piece.line, 0
        data, place = piece.data, Place(file, piece.line, -1 if piece.is_whole_line else self._item)
        if isinstance(data, bytes) and clock.finds(data):
            self._timeline.add_json(place, clock.time, data, offset)
            self._item += 1
            return
        parsed = self._parsed(data, place)
        records = self._records(parsed, place)
        is_one_record = len(records) == 1 and records[0] is parsed[0]
        time = time_of(records[0]) if is_one_record else None
        if parsed:
            clock.check(time, is_one_record=is_one_record)
        if is_one_record and isinstance(data, bytes):
            self._timeline.add_json(place, time, data, offset)
            self._item += 1
            return
        for record in records:
            item = -1 if piece.is_whole_line and len(records) == 1 else self._item
            self._timeline.add_parsed(place._replace(item=item), time_of(record), record)
            self._item += 1

    def _parsed(self, data: bytes | list[object], place: Place) -> list[object]:
        try:
            return [read_json(data)] if isinstance(data, bytes) else data
        except orjson.JSONDecodeError as error:
            self._damaged(place, error.msg)
            return []

    def _records(self, parsed: list[object], place: Place) -> list[object]:
        try:
            return list(records_in(parsed))
        except _MISSHAPEN as error:
            self._misshapen(place, error)
            return []

    def _entries(self, record: object, place: Place) -> Iterator[Entry]:
        reading = self._reading
        reading.source, skipped = self._source(place), reading.skipped.total()
        try:
            entries = list(entries_in(record, reading))
        except ConfigError as error:
            self._give_up(place.file, f"{reading.source}: {error}")
            reading.skip("a file that cannot be read")
        except _MISSHAPEN as error:
            self._misshapen(place, error)
        else:
            if entries:
                self._without_requests.discard(place.file)
            elif reading.skipped.total() == skipped:
                reading.skip(NOT_A_REQUEST, may_be_a_request=False)
            for entry in entries:
                entry.source = entry.source or reading.source
                if not entry.in_batch:  # those are held until their results have been read
                    yield entry

    def _source(self, place: Place) -> str:
        line = f":{place.line}" if place.line else ""
        return self._names[place.file] + line + (f"[{place.item}]" if place.item >= 0 else "")

    def _damaged(self, place: Place, reason: str) -> None:
        what = f"line {place.line}" if place.line else f"item {place.item}"
        name = self._names[place.file]
        self._reading.warn(f"{name}: {what} is cut off or damaged ({reason}); skipped")
        self._reading.skip(DAMAGED)

    def _misshapen(self, place: Place, error: Exception) -> None:
        where = self._source(place)
        self._reading.warn(f"{where}: a record is not as its format has it ({error}); skipped")
        self._reading.skip("not as its format has it")

    def _give_up(self, file: int, message: str) -> None:
        """Raise for an unreadable file that the user named. Skip one that was found in a folder."""
        if self._files[file][1]:
            raise ConfigError(message) from None
        self._reading.warn(f"{message}; skipped")
        self._refused.add(file)
