"""What one `prefixguard lint` does with the paths that it was given."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from pytest_prefixguard.atomic import write_atomically
from pytest_prefixguard.config import ConfigError
from pytest_prefixguard.lint import run
from pytest_prefixguard.lint.report.findings import Finding
from pytest_prefixguard.lint.resolve.project import Project
from pytest_prefixguard.lint.selection import Selection
from pytest_prefixguard.lint.settings import Settings
from pytest_prefixguard.lint.syntax.discovery import patterns


class Job:
    def __init__(
        self, paths: Sequence[Path], settings: Settings, *, use_cache: bool, force_exclude: bool
    ) -> None:
        self._settings, self._use_cache = settings, use_cache
        if force_exclude and settings.exclude:
            excluded = patterns(settings.exclude).match_file
            paths = [path for path in paths if not excluded(os.path.relpath(path, settings.root))]
        self._selection = Selection(paths)
        self._project = self._read()
        if paths and not self._project.files:
            raise ConfigError(f"no Python files in {', '.join(map(str, paths))}")

    def findings(self) -> list[Finding]:
        return self._lint(self._project)

    def covers(self, code: str, files: Sequence[str]) -> bool:
        """Whether a finding with this code, from and to these files, would have been reported."""
        if not all(map(os.path.exists, files)):
            return True
        read = {*(file.name for file in self._project.files), *self._project.resources.paths}
        is_seen = read.issuperset(map(os.path.abspath, files))
        return code in self._settings.codes and is_seen and any(map(self._selection.has, files))

    def fixes(self, *, unsafe: bool) -> dict[Path, bytes]:
        from pytest_prefixguard.lint.fixes import fixed

        return fixed(self._project, self._lint, self._selection.has, unsafe=unsafe)

    def apply(self, changes: Mapping[Path, bytes]) -> None:
        seen = {file.path: file.data for file in self._project.files}
        for path in changes:
            if path.read_bytes() != seen[path]:
                raise ConfigError(f"{path} changed while it was being fixed; nothing was written")
        for path, data in changes.items():
            write_atomically(path, data)
        self._project = self._read()

    def _read(self) -> Project:
        return run.read_project(self._selection.paths, self._settings, self._selection.surroundings)

    def _lint(self, project: Project) -> list[Finding]:
        if not project.files:
            return []
        return self._selection.touching(
            run.lint(project, self._settings, use_cache=self._use_cache)
        )
