"""Which files a run reads."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pytest_prefixguard.config import ConfigError
from pytest_prefixguard.system.files import is_folder

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_NEVER = frozenset({"__pycache__", "node_modules", "site-packages"})
Ignores = tuple[tuple[str, "GitIgnoreSpec"], ...]
Excludes = Callable[[str], Ignores]
"""The `exclude` settings that hold in a folder."""


def discover(paths: Sequence[Path], excludes: Excludes, around: Sequence[Path] = ()) -> list[str]:
    """Absolute paths of all files at or below `paths`. A file named outright is never excluded.

    `around` has folders that were not asked for, in which a closed one is no error.
    """
    found: set[str] = set()
    for path in (*paths, *around):
        absolute = os.path.abspath(path)
        if os.path.isdir(absolute):
            walk = _Walk(excludes, must_open=path in paths)
            # A folder that is named outright is read, although settings above it exclude it.
            own = tuple(e for e in excludes(absolute) if not is_ignored(f"{absolute}/", (e,)))
            found.update(walk.files(absolute, own + _inherited(Path(absolute))))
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
            return () if is_ignored(f"{folder}/", ignores) else ignores
    return ()


def _gitignore(folder: str) -> Ignores:
    path = Path(folder, ".gitignore")
    if not path.is_file():
        return ()
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return ((folder, patterns(lines)),)


def is_ignored(path: str, ignores: Ignores) -> bool:
    for base, spec in reversed(ignores):
        start = base.rstrip(os.sep) + os.sep  # a project may be the root of a drive
        if path.startswith(start):
            verdict = spec.check_file(path[len(start) :]).include
            if verdict is not None:
                return verdict
    return False


class _Walk(NamedTuple):
    excludes: Excludes
    must_open: bool

    def files(self, folder: str, ignores: Ignores) -> Iterator[str]:
        try:
            entries = list(os.scandir(folder))
        except OSError as error:
            if not self.must_open:
                return
            raise ConfigError(f"{folder}: {error.strerror}") from None
        names = {entry.name for entry in entries}
        if ".gitignore" in names:
            ignores += _gitignore(folder)
        if "pyproject.toml" in names:
            ignores += tuple(each for each in self.excludes(folder) if each[0] == folder)
        for entry in entries:
            if is_folder(entry):
                if not (_is_foreign(entry) or is_ignored(entry.path + "/", ignores)):
                    yield from self.files(entry.path, ignores)
            elif _is_file(entry) and not (ignores and is_ignored(entry.path, ignores)):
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
