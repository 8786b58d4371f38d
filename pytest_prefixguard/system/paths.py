"""Paths on systems that have several drives, or that ignore case."""

import os
import sys
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def relative(path: str | Path, start: str | Path | None = None) -> str:
    """The path from `start` with forward slashes, or the whole path if it is on another drive."""
    try:
        path = os.path.relpath(path, start)
    except ValueError:
        path = os.path.abspath(path)
    return path.replace(os.sep, "/")


def common_folder(paths: Iterable[str]) -> str:
    """The longest path that holds them all, or "" if they are on several drives."""
    try:
        return os.path.commonpath(list(paths))
    except ValueError:
        return ""


def as_stored(path: Path) -> Path:
    """The path as its folders spell it. macOS and Windows open `agent.py` for `Agent.py` too."""
    if sys.platform == "linux" or not path.name:
        return path
    parent = as_stored(path.parent)
    with suppress(OSError):
        names = os.listdir(parent)
        if path.name not in names and os.path.lexists(path):
            return parent / next((n for n in names if _folded(n) == _folded(path.name)), path.name)
    return parent / path.name


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def without_prefix(path: str) -> str:
    """A path without the prefix by which Windows lifts its limit on length."""
    if path.startswith("\\\\?\\UNC\\"):
        return "\\" + path.removeprefix("\\\\?\\UNC")
    return path.removeprefix("\\\\?\\")
