"""Which files a run reads."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_prefixguard.config import ConfigError

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_NEVER = frozenset({"__pycache__", "node_modules", "site-packages"})
Ignores = tuple[tuple[str, "GitIgnoreSpec"], ...]


def discover(
    paths: Sequence[Path], exclude: Sequence[str], root: Path, around: Sequence[Path] = ()
) -> list[str]:
    """Absolute paths of all files at or below `paths`. A file named outright is never excluded."""
    excluded: Ignores = ((str(root), patterns(exclude)),) if exclude else ()
    found: set[str] = set()
    for path in (*paths, *around):
        absolute = os.path.abspath(path)
        if os.path.isdir(absolute):
            found.update(_walk(absolute, excluded + _inherited(Path(absolute)), path in paths))
        elif os.path.exists(absolute):
            found.add(absolute)
        else:
            raise ConfigError(f"{path}: no such file or directory")
    return sorted(found)


def patterns(lines: Sequence[str]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(lines)
    except ValueError:  # git passes over a pattern that it cannot read
        return patterns([line for line in lines if len(lines) > 1 and patterns([line]).patterns])


def _inherited(folder: Path) -> Ignores:
    """The `.gitignore` files above `folder` in its repository, unless they hide all of it."""
    ignores: Ignores = ()
    for parent in folder.parents if not (folder / ".git").exists() else ():
        ignores = _gitignore(str(parent)) + ignores
        if (parent / ".git").exists():
            return () if _ignored(f"{folder}/", ignores) else ignores
    return ()


def _gitignore(folder: str) -> Ignores:
    path = Path(folder, ".gitignore")
    if not path.is_file():
        return ()
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return ((folder, patterns(lines)),)


def _ignored(path: str, ignores: Ignores) -> bool:
    for base, spec in reversed(ignores):
        if path.startswith(base):
            verdict = spec.check_file(path[len(base) + 1 :]).include
            if verdict is not None:
                return verdict
    return False


def _walk(folder: str, ignores: Ignores, must_open: bool) -> Iterator[str]:
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        if not must_open:
            return
        raise ConfigError(f"{folder}: {error.strerror}") from None
    if any(entry.name == ".gitignore" for entry in entries):
        ignores += _gitignore(folder)
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            if not (_is_foreign(entry) or _ignored(entry.path + "/", ignores)):
                yield from _walk(entry.path, ignores, must_open)
        elif _is_file(entry) and not (ignores and _ignored(entry.path, ignores)):
            yield entry.path


def _is_file(entry: os.DirEntry[str]) -> bool:
    return os.path.isfile(entry) if entry.is_symlink() else entry.is_file()


def _is_foreign(folder: os.DirEntry[str]) -> bool:
    """Hidden folders and environments hold other people's code."""
    return (
        folder.name.startswith(".")
        or folder.name in _NEVER
        or any(os.path.exists(f"{folder.path}/{mark}") for mark in ("pyvenv.cfg", "conda-meta"))
    )
