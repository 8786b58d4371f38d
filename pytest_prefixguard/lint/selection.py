"""What a run reports on, and the wider project through which it follows flows."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from pytest_prefixguard.lint.report.findings import Finding

_MARKS = ("pyproject.toml", ".git")


class Selection:
    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = paths
        self._files = {os.path.abspath(path) for path in paths if path.is_file()}
        self._folders = tuple(os.path.join(os.path.abspath(p), "") for p in paths if p.is_dir())

    @property
    def surroundings(self) -> list[Path]:
        """The project of each file that was named."""
        return sorted(set(map(_project_of, {Path(name).parent for name in self._files})))

    def has(self, name: str) -> bool:
        name = os.path.abspath(name)
        return name in self._files or name.startswith(self._folders)

    def touching(self, findings: Iterable[Finding]) -> list[Finding]:
        return [f for f in findings if any(self.has(p.path) for p in (f.source, *f.trace, f.sink))]


def _project_of(folder: Path) -> Path:
    home, here = Path(os.path.expanduser("~")), Path.cwd()
    for parent in (folder, *folder.parents):
        if parent != home and any((parent / mark).exists() for mark in _MARKS):
            return parent
    if folder.is_relative_to(here) and not home.is_relative_to(here):
        return here
    while (folder.parent / "__init__.py").exists() and folder != folder.parent:
        folder = folder.parent
    return folder
