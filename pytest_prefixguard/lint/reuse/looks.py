"""Looks at the project, in a form that can be stored and taken again."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pytest_prefixguard.lint.index.ledger import Basis, Look
from pytest_prefixguard.lint.index.outline import Statement, Use
from pytest_prefixguard.lint.index.project import Project
from pytest_prefixguard.lint.index.source import SourceFile
from pytest_prefixguard.lint.reuse.pieces import Pieces, digest

EVERYWHERE = ""  # in place of a path, for looks at the project as a whole

_FILE = "file"


class Sight(NamedTuple):
    basis: Basis
    subject: str  # a piece, the file, or a part of the project
    method: str
    arguments: Sequence[Any]
    shown: str  # a digest, which keeps the user's text out of the cache


class Looks:
    def __init__(self, project: Project) -> None:
        self.pieces = Pieces()
        self._project = project
        self._parts = {"words": project.words, "resources": project.resources, "modules": project}

    def taken(self, looks: Mapping[Look, Basis]) -> dict[str, list[Sight]]:
        """What each look shows, by file."""
        names: dict[object, str] = {part: name for name, part in self._parts.items()}
        found: dict[str, list[Sight]] = {}
        for (subject, method, arguments), basis in looks.items():
            if isinstance(subject, Statement):
                path, name = subject.file.name, self.pieces.name(subject)
            elif isinstance(subject, SourceFile):
                path, name = subject.name, _FILE
            else:
                path, name = EVERYWHERE, names[subject]
            shown = self._show(subject, method, arguments)
            found.setdefault(path, []).append(Sight(basis, name, method, arguments, shown))
        return found

    def changed(self, path: str, sights: Iterable[Sight]) -> Iterator[Basis]:
        """The looks at `path` that now show something else."""
        subjects = self._subjects(path)
        for basis, name, method, arguments, shown in sights:
            if name not in subjects or self._show(subjects[name], method, arguments) != shown:
                yield basis

    def lines(self, path: str) -> dict[str, int]:
        """The line at which each piece of a file now starts."""
        subjects = self._subjects(path)
        return {
            name: at for name, at in self.pieces.lines.get(path, {}).items() if name in subjects
        }

    def _subjects(self, path: str) -> dict[str, Any]:
        if path == EVERYWHERE:
            return self._parts
        file = self._project.by_name.get(path)
        return {_FILE: file, **self.pieces.all_in(file)} if file else {}

    def _show(self, subject: Any, method: str, arguments: Sequence[Any]) -> str:
        if method == "whole":
            return self.pieces.whole(subject)
        if method == "text" and arguments[0] not in subject.paths:
            return ""
        value = getattr(subject, method)
        value = value(*map(_hashable, arguments)) if callable(value) else value
        return digest(self._describe(value))

    def _describe(self, value: object) -> str:
        if isinstance(value, SourceFile):
            return value.name
        if isinstance(value, Use):
            statement, offset = value
            around = self.pieces.name(statement.top)
            return f"{around} {statement.scope.name} {offset - statement.start} {statement.text}"
        if isinstance(value, list | tuple):
            return "\0".join(map(self._describe, value))
        if isinstance(value, Statement):
            return self.pieces.name(value.top)
        return repr(value)


def _hashable(argument: object) -> object:
    """JSON gives a tuple, and so a `Usage`, back as a list."""
    return tuple(argument) if isinstance(argument, list) else argument
