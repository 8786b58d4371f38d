"""The last run on a project: its findings, and the searches that may outlast an edit."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import xxhash

from pytest_prefixguard.atomic import write_atomically
from pytest_prefixguard.lint.findings import Finding
from pytest_prefixguard.lint.index.project import Project
from pytest_prefixguard.lint.index.source import SourceFile
from pytest_prefixguard.lint.settings import Settings

VERSION = 3

_MOST_EDITS = 100  # files; past that, checking each search costs more than it saves


class Analysis(NamedTuple):
    findings: list[Finding]
    templates: list[str]  # those that were read
    shares: list[bytes]


class Edits(NamedTuple):
    unchanged: list[SourceFile | None]  # by their number in the earlier run
    changed: list[SourceFile]  # or new
    paths: set[str]  # of those, and of the files that are gone


class Earlier(NamedTuple):
    shares: list[bytes]
    edits: Edits


def cached(
    project: Project, settings: Settings, analyse: Callable[[Earlier | None], Analysis]
) -> list[Finding]:
    """A cache that is missing, damaged or cannot be written only costs time."""
    files = {file.name: xxhash.xxh3_64_hexdigest(file.data) for file in project.files}
    path = _folder() / f"{_digest([os.fsencode(os.path.commonpath(list(files)))])}.json"
    models = json.dumps([settings.sources, settings.sanitizers, settings.sinks], sort_keys=True)
    linter = _digest([*_own_code(), models.encode()]).encode()
    earlier = None
    with suppress(OSError, ValueError):
        seal, head, *shares = path.read_bytes().split(b"\n")
        if seal == _seal(linter, head, *shares):
            entry = json.loads(head)
            if entry["files"] == files and entry["others"] == _others(project, entry["templates"]):
                return [Finding.from_json(*row) for row in entry["findings"]]
            edits = _edits(project, entry["files"], files)
            earlier = (
                Earlier(shares, edits) if all(shares) and len(edits.paths) <= _MOST_EDITS else None
            )
    findings, templates, shares = analyse(earlier)
    with suppress(OSError):
        entry = {"files": files, "templates": templates, "findings": findings}
        head = json.dumps(entry | {"others": _others(project, templates)}).encode()
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        write_atomically(path, b"\n".join([_seal(linter, head, *shares), head, *shares]))
    return findings


def _edits(project: Project, before: dict[str, str], now: dict[str, str]) -> Edits:
    paths = {name for name, _ in before.items() ^ now.items()}
    unchanged = [None if name in paths else project.by_name[name] for name in before]
    return Edits(unchanged, [file for file in project.files if file.name in paths], paths)


def _others(project: Project, templates: list[str]) -> str:
    """A digest of what the project has besides Python."""
    paths = project.resources.paths
    read = [Path(name).read_bytes() for name in templates if name in paths]
    return _digest([*map(os.fsencode, paths), *read])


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


def _seal(*parts: bytes) -> bytes:
    return json.dumps({"version": VERSION, "seal": _digest(parts)}).encode()
