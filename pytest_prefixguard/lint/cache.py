"""The findings of the last run on a project, which stand while none of its files changes."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import xxhash

from pytest_prefixguard.atomic import write_atomically
from pytest_prefixguard.lint.report.findings import Finding
from pytest_prefixguard.lint.resolve.project import Project
from pytest_prefixguard.lint.settings import Settings
from pytest_prefixguard.lint.syntax.place import Place
from pytest_prefixguard.system.paths import common_folder

VERSION = 4


class Analysis(NamedTuple):
    findings: list[Finding]
    templates: list[str]  # those that were read
    cut_short: list[Place]  # the sinks whose search reached the limit of queries


def cached(project: Project, settings: Settings, analyse: Callable[[], Analysis]) -> Analysis:
    """Return the cached analysis, or run it. A missing or damaged cache only costs time."""
    files = {file.name: xxhash.xxh3_64_hexdigest(file.data) for file in project.files}
    key = [os.fsencode(common_folder(files)), settings.model_key.encode()]
    path = _folder() / f"{_digest(key)}.json"
    linter = _digest(_own_code()).encode()
    with suppress(OSError, ValueError):
        checksum, head = path.read_bytes().split(b"\n")
        if checksum == _checksum(linter, head):
            entry = json.loads(head)
            if entry["files"] == files and entry["others"] == _others(project, entry["templates"]):
                return Analysis(
                    [Finding.from_json(*row) for row in entry["findings"]],
                    entry["templates"],
                    [Place(*row) for row in entry["cut_short"]],
                )
    analysis = analyse()
    with suppress(OSError):
        entry = {"files": files, "others": _others(project, analysis.templates)}
        head = json.dumps(entry | analysis._asdict()).encode()
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        write_atomically(path, b"\n".join([_checksum(linter, head), head]))
    return analysis


def _others(project: Project, templates: list[str]) -> str:
    """A digest of what the project has besides Python."""
    paths = project.resources.paths
    read = [Path(name).read_bytes() for name in templates if name in paths]
    return _digest([*map(os.fsencode, paths), *read])


def _folder() -> Path:
    if chosen := os.environ.get("PREFIXGUARD_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "prefixguard")


def _digest(parts: Iterable[bytes]) -> str:
    return xxhash.xxh3_128_hexdigest(b"".join(map(xxhash.xxh3_128_digest, parts)))


def _own_code() -> list[bytes]:
    """Hash the linter's own code, since another version may find other things."""
    paths = sorted(Path(__file__).parent.rglob("*.*"))
    return [path.read_bytes() for path in paths if path.suffix in (".py", ".toml")]


def _checksum(*parts: bytes) -> bytes:
    return json.dumps({"version": VERSION, "checksum": _digest(parts)}).encode()
