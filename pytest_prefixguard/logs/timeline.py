"""Give back the records of many files in the order of their times, in little memory.

A record of an ordinary file is kept as its offset, and read again when its turn comes. One that
cannot be read again, as from a pipe or a gzipped file, stays in memory. Those are compressed in
sorted runs, as an external merge sort would write them, because no prompt may go to disk.
Once the runs are large, the rest of a gzipped file is read again too, a batch for each pass.
"""

import gzip
import io
import math
import pickle
import sys
from array import array
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

_RUN_BYTES = 64 << 20
_MOST_PACKED_BYTES = 64 << 20
_WINDOW_BITS = 22  # reading takes this much memory for each run
_MOST_OPEN_FILES = 64
_IN_FILE, _IN_GZIP, _AS_JSON, _AS_PICKLE = range(4)


class Place(NamedTuple):
    file: int
    line: int
    """0 unless the file is JSON Lines."""
    item: int
    """Its index within an array or a cassette, or -1."""


class Timeline:
    def __init__(self) -> None:
        self._paths: dict[int, str] = {}
        self._path, self._is_gzip = "", False
        self._first_records: list[int] = []
        self._times = array("d")
        self._fields = array("q")  # six for each record; tuples would take five times the memory
        self._latest = -math.inf
        self._runs: list[_Run] = []
        self._pending: dict[int, bytes] = {}
        self._pending_bytes = self._packed_bytes = 0
        self._open: dict[int, Any] = {}

    def __len__(self) -> int:
        return len(self._times)

    def start_file(self, path: str, *, is_gzip: bool) -> None:
        self._path, self._is_gzip = path, is_gzip
        self._first_records.append(len(self))
        self._latest = -math.inf

    def add_json(self, place: Place, time: float | None, data: bytes, offset: int | None) -> None:
        """`offset` is None if the file cannot be read again."""
        if offset is None or (self._is_gzip and self._packed_bytes < _MOST_PACKED_BYTES):
            self._hold(place, time, _AS_JSON, data)
        else:
            self._paths[place.file] = self._path
            self._add(time, (*place, _IN_GZIP if self._is_gzip else _IN_FILE, offset, len(data)))

    def add_parsed(self, place: Place, time: float | None, record: object) -> None:
        self._hold(place, time, _AS_PICKLE, pickle.dumps([record]))

    def in_order(self) -> Iterator[tuple[Place, bytes | list[object]]]:
        """Each record, as its JSON or in a list."""
        order, batch = self._order(), dict[int, bytes]()
        try:
            for position, number in enumerate(order):
                file, line, item, form, where, size = self._fields_of(number)
                if form == _IN_FILE:
                    data = self._read(file, form, where, size)
                elif form == _IN_GZIP:
                    batch = batch or self._unzipped(memoryview(order)[position:])
                    data = batch.pop(number)
                elif where < len(self._runs):
                    data = self._runs[where].take(number)
                else:
                    data = self._pending.pop(number)
                yield Place(file, line, item), pickle.loads(data) if form == _AS_PICKLE else data
        finally:
            for stream in self._open.values():
                stream.close()

    def _fields_of(self, number: int) -> "array[int]":
        return self._fields[6 * number : 6 * number + 6]

    def _unzipped(self, upcoming: Iterable[int]) -> dict[int, bytes]:
        """The next records of gzipped files, read forwards, since going back starts over."""
        wanted, total = {}, 0
        for number in upcoming:
            file, _, _, form, offset, size = self._fields_of(number)
            if form == _IN_GZIP:
                wanted[number] = file, form, offset, size
                if (total := total + size) > _RUN_BYTES:
                    break
        return {number: self._read(*wanted[number]) for number in sorted(wanted)}

    def _add(self, time: float | None, fields: tuple[int, ...]) -> None:
        """Index a record. A record without a time follows all that stand before it in its file."""
        self._times.append(self._latest if time is None else time)
        self._latest = max(self._latest, self._times[-1])
        self._fields.extend(fields)

    def _hold(self, place: Place, time: float | None, form: int, data: bytes) -> None:
        self._pending[len(self)] = data
        self._pending_bytes += len(data)
        self._add(time, (*place, form, len(self._runs), len(data)))
        if self._pending_bytes > _RUN_BYTES:
            order = sorted(self._pending, key=self._times.__getitem__)
            self._runs.append(_Run(order, self._pending))
            self._packed_bytes += self._runs[-1].size
            self._pending, self._pending_bytes = {}, 0

    def _order(self) -> "array[int]":
        """Sort the records by time.

        Equal times keep the file's order, which is backwards if it has the newest first.
        """
        numbers: list[int] = []
        for start, end in pairwise([*self._first_records, len(self)]):
            times = self._times[start:end]
            falls = times and times[0] > times[-1] and all(a >= b for a, b in pairwise(times))
            numbers += range(end - 1, start - 1, -1) if falls else range(start, end)
        numbers.sort(key=self._times.__getitem__)
        return array("q", numbers)

    def _read(self, file: int, form: int, offset: int, size: int) -> bytes:
        if file not in self._open:
            if len(self._open) >= _MOST_OPEN_FILES:
                self._open.pop(next(iter(self._open))).close()
            opener: Any = gzip.open if form == _IN_GZIP else open
            self._open[file] = opener(self._paths[file], "rb")
        self._open[file].seek(offset)
        return bytes(self._open[file].read(size))


class _Run:
    """Records that are compressed together, in nearly the order in which they will be taken."""

    def __init__(self, order: list[int], records: dict[int, bytes]) -> None:
        packed = io.BytesIO()
        with _compressed(packed, "w") as stream:
            for number in order:
                stream.write(records[number])
        self.size = packed.tell()
        packed.seek(0)
        self._stream: Any = _compressed(packed, "r")
        self._numbers = array("q", reversed(order))
        self._sizes = array("q", (len(records[number]) for number in self._numbers))
        self._passed: dict[int, bytes] = {}

    def take(self, number: int) -> bytes:
        while number not in self._passed:
            self._passed[self._numbers.pop()] = self._stream.read(self._sizes.pop())
        if not self._numbers:
            self._stream = None
        return self._passed.pop(number)


def _compressed(file: io.BytesIO, mode: str) -> Any:
    """A quick compressor with a long window, since prompts repeat those before them."""
    if sys.version_info >= (3, 14):
        from compression import zstd

        setting = zstd.CompressionParameter
        options: Any = {
            setting.compression_level: 1,
            setting.window_log: _WINDOW_BITS,
            setting.enable_long_distance_matching: True,
        }
        return zstd.open(file, "w", options=options) if mode == "w" else zstd.open(file)
    import lzma

    quickest = {"id": lzma.FILTER_LZMA2, "preset": 0, "nice_len": 273, "depth": 1}
    filters = [{**quickest, "mf": lzma.MF_HC4, "dict_size": 1 << _WINDOW_BITS}]
    return lzma.LZMAFile(file, mode, format=lzma.FORMAT_RAW, filters=filters)
