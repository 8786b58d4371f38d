"""The findings of the last run, kept until any byte that they were drawn from changes."""

import json
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import xxhash

from pytest_prefixguard.atomic import write_atomically
from pytest_prefixguard.lint.findings import Finding, Place
from pytest_prefixguard.lint.index.project import Project
from pytest_prefixguard.lint.settings import Settings

VERSION = 1

Analysis = tuple[list[Finding], list[str]]  # the findings, and the templates that were read


def cached(project: Project, settings: Settings, analyse: Callable[[], Analysis]) -> list[Finding]:
    """A cache that is missing, damaged or cannot be written only costs time."""
    names = [file.name for file in project.files]
    path = _folder() / f"{_digest([os.fsencode(os.path.commonpath(names))])}.json"
    models = json.dumps([settings.sources, settings.sanitizers, settings.sinks], sort_keys=True)
    inputs = _digest(
        [
            *_own_code(),
            models.encode(),
            *map(os.fsencode, (*names, *project.resources.paths)),
            *(file.data for file in project.files),
        ]
    )
    with suppress(OSError, ValueError, LookupError, TypeError):
        entry = json.loads(path.read_bytes())
        if entry["version"] == VERSION and entry["seal"] == _seal(inputs, entry):
            return [_finding(*row) for row in entry["findings"]]
    findings, templates = analyse()
    with suppress(OSError):
        entry = {"version": VERSION, "templates": templates, "findings": findings}
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        write_atomically(path, json.dumps(entry | {"seal": _seal(inputs, entry)}).encode())
    return findings


def _folder() -> Path:
    if chosen := os.environ.get("PREFIXGUARD_CACHE_DIR"):
        return Path(chosen)
    from platformdirs import user_cache_path

    return user_cache_path("prefixguard", appauthor=False)


def _digest(parts: Iterable[bytes]) -> str:
    return xxhash.xxh3_128_hexdigest(b"".join(map(xxhash.xxh3_128_digest, parts)))


def _own_code() -> list[bytes]:
    """Another version of the linter may find other things."""
    paths = sorted(Path(__file__).parent.rglob("*.*"))
    return [path.read_bytes() for path in paths if path.suffix in (".py", ".toml")]


def _seal(inputs: str, entry: dict[str, Any]) -> str:
    templates = [Path(name).read_bytes() for name in entry["templates"]]
    return _digest([inputs.encode(), json.dumps(entry["findings"]).encode(), *templates])


def _finding(source: Any, sink: Any, code: str, severity: str, message: str, trace: Any) -> Finding:
    steps = tuple(Place(*step) for step in trace)
    return Finding(Place(*source), Place(*sink), code, severity, message, steps)
