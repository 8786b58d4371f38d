"""From paths to entries: files, folders or standard input, gzipped or not, JSON or YAML."""

import gzip
import os
import re
import sys
import zlib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any, cast

import orjson

from pytest_prefixguard.config import ConfigError
from pytest_prefixguard.logs.entry import Entry, Reading
from pytest_prefixguard.logs.readers import entries_in
from pytest_prefixguard.providers.responses import read_json

_SUFFIXES = (".jsonl", ".ndjson", ".json", ".yaml", ".yml", ".har", ".log")
_BUFFER = 1 << 20
_MOST_BYTES = 512 << 20
_MOST_GROWTH = 100  # of YAML, through its aliases
_BETWEEN_DOCUMENTS = re.compile(rb"(?<=\n\})\r?\n(?=\s*\{)")


def files_under(paths: Sequence[str]) -> list[tuple[str, bool]]:
    """Each file, and whether it was named outright."""
    found = []
    for path in paths:
        if os.path.isdir(path):
            inside = sorted(str(p) for p in Path(path).rglob("*") if p.is_file())
            logs = [name for name in inside if name.removesuffix(".gz").endswith(_SUFFIXES)]
            if not logs:
                raise ConfigError(f"{path}: the folder has no {', '.join(_SUFFIXES)} file")
            found += [(name, False) for name in logs]
        else:
            found.append((path, True))
    return found


def read_logs(
    paths: Sequence[str], reading: Reading, advance: Callable[[int], None] | None = None
) -> Iterator[Entry]:
    any_read = False
    for name, is_named in files_under(paths):
        shown, count = "standard input" if name == "-" else name, 0
        try:
            for where, record in _records(name, shown, reading, advance):
                for entry in _entries(record, f"{shown}{where}", reading):
                    count += 1
                    yield entry
            count += len(reading.held)
            if not count:
                raise ConfigError(f"{shown}: it has no model request in a known format")
        except ConfigError as error:
            if is_named:
                raise
            reading.warn(f"{error}; skipped")
        any_read = any_read or bool(count)
    held = [entry for entries in reading.held.values() for entry in entries.values()]
    yield from sorted(held, key=lambda entry: entry.time or 0)
    if not any_read:
        raise ConfigError(f"{', '.join(paths)}: no file has a model request in a known format")


def _entries(record: object, where: str, reading: Reading) -> Iterator[Entry]:
    try:
        for entry in entries_in(record, reading):
            entry.source = where
            yield entry
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        if isinstance(error, ConfigError):
            raise ConfigError(f"{where}: {error}") from None
        reading.warn(f"{where}: a record is not as its format has it ({error}); skipped")


def _records(
    name: str, shown: str, reading: Reading, advance: Callable[[int], None] | None
) -> Iterator[tuple[str, object]]:
    try:
        with ExitStack() as stack:
            raw: Any = (
                sys.stdin.buffer if name == "-" else stack.enter_context(open(name, "rb", _BUFFER))
            )
            is_gzip = hasattr(raw, "peek") and raw.peek(2).startswith(b"\x1f\x8b")
            stream = cast(IO[bytes], gzip.GzipFile(fileobj=raw)) if is_gzip else raw
            position = 0
            for found in _documents(stream, shown, reading):
                yield found
                if advance and raw.seekable():
                    advance(raw.tell() - position)
                    position = raw.tell()
    except EOFError:
        reading.warn(f"{shown}: the compressed file is cut off; the rest is skipped")
    except (OSError, zlib.error) as error:
        raise ConfigError(f"{shown}: {getattr(error, 'strerror', None) or error}") from None


def _documents(stream: IO[bytes], shown: str, reading: Reading) -> Iterator[tuple[str, object]]:
    def within_limit(data: bytes) -> bytes:
        if len(data) > _MOST_BYTES:
            raise ConfigError(
                f"{shown}: a line or document is over 512 MB; split it into JSON Lines"
            )
        return data

    def whole() -> bytes:
        return first + within_limit(stream.read(_MOST_BYTES + 1))

    rows = map(within_limit, iter(partial(stream.readline, _MOST_BYTES + 1), b""))
    lines = ((n, line.removeprefix(BOM_UTF8)) for n, line in enumerate(rows, 1))
    lines = ((number, line) for number, line in lines if line and not line.isspace())
    number, first = next(lines, (0, b""))
    if not first:
        raise ConfigError(f"{shown}: the file is empty")
    if first.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise ConfigError(f"{shown}: the file is UTF-16; save it as UTF-8")
    opening = first.strip()
    if b"}\r{" in opening:
        raise ConfigError(f"{shown}: its lines end in a bare CR; save it with LF or CRLF")
    if opening.startswith(b"{") and len(opening) > 1 and not opening.endswith((b",", b"[", b"{")):
        yield from _json_lines(chain([(number, first)], lines), shown, reading)
    elif opening.startswith((b"{", b"[")):
        yield from _json_documents(whole(), number, shown)
    elif first.partition(b":")[0].isdigit():
        raise ConfigError(f"{shown}: a mitmproxy flow file? Export it with --set hardump=FILE")
    else:
        yield from (("", document) for document in _yaml(whole(), shown))


def _json_documents(data: bytes, line: int, shown: str) -> Iterator[tuple[str, object]]:
    """One document, or several in a row as `jq` prints them."""
    for text in _BETWEEN_DOCUMENTS.split(data) if data.lstrip().startswith(b"{") else [data]:
        try:
            yield f":{line}", read_json(text)
        except orjson.JSONDecodeError as error:
            where = line + error.lineno - 1
            raise ConfigError(f"{shown}: not valid JSON: {error.msg}, line {where}") from None
        line += text.count(b"\n") + 1


def _json_lines(
    lines: Iterator[tuple[int, bytes]], shown: str, reading: Reading
) -> Iterator[tuple[str, object]]:
    for number, line in lines:
        try:
            yield f":{number}", read_json(line)
        except orjson.JSONDecodeError as error:
            reading.warn(f"{shown}: line {number} is cut off or damaged ({error.msg}); skipped")


def _yaml(data: bytes, shown: str) -> list[object]:
    import yaml

    class Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
        """Reads any tag as plain data, so that no file can run code."""

    def as_data(loader: Any, tag: str, node: Any) -> Any:
        if isinstance(node, yaml.ScalarNode):
            return loader.construct_yaml_binary(node) if "binary" in tag else node.value
        is_mapping = isinstance(node, yaml.MappingNode)
        return (loader.construct_mapping if is_mapping else loader.construct_sequence)(node, True)

    Loader.add_multi_constructor("", as_data)
    Loader.add_constructor("tag:yaml.org,2002:value", lambda _, node: node.value)
    try:
        documents = list(yaml.load_all(data, Loader))
        size = _expanded_size(documents, {})
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise ConfigError(
            f"{shown}: neither JSON nor YAML: {' '.join(str(error).split())}"
        ) from None
    if size > _MOST_GROWTH * len(data):
        raise ConfigError(f"{shown}: its YAML aliases make it over {_MOST_GROWTH} times as large")
    return documents


def _expanded_size(value: object, known: dict[int, int]) -> int:
    if not isinstance(value, dict | list):
        return len(value) if isinstance(value, str | bytes) else 1
    if id(value) not in known:
        items = value.values() if isinstance(value, dict) else value
        known[id(value)] = 1 + sum(_expanded_size(item, known) for item in items)
    return known[id(value)]
