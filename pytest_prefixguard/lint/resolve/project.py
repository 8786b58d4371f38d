"""All files of a run, and which one an import means."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from pytest_prefixguard.lint.syntax.outline import SourceFile, Statement
from pytest_prefixguard.lint.syntax.resources import Resources
from pytest_prefixguard.lint.syntax.word_index import WordIndex
from pytest_prefixguard.system.paths import common_folder

_FROM_IMPORT = re.compile(r"(?:lazy\s+)?from\s*([\w.\s]+?)\s*\bimport\b(.*)", re.DOTALL)
_ALIAS = re.compile(r"([\w.]+|\*)(?:\s+as\s+(\w+))?")


class Import(NamedTuple):
    module: str  # as written, with its leading dots
    member: str | None


def imports(statement: Statement) -> dict[str, Import]:
    """What an import statement binds, by local name; a star import binds "*"."""
    if statement.keyword == "import":
        return {
            alias or name.partition(".")[0]: Import(name if alias else name.partition(".")[0], None)
            for name, alias in _ALIAS.findall(statement.code.partition("import")[2])
        }
    match = _FROM_IMPORT.match(statement.code)
    if not match:
        statement.file.refuse(statement.start, "invalid syntax")
        return {}
    module = "".join(match[1].split())
    return {alias or name: Import(module, name) for name, alias in _ALIAS.findall(match[2])}


class Project:
    """Modules are named by their path without `.py`, which serves namespace packages too."""

    def __init__(self, contents: Mapping[str, bytes], others: Sequence[str] = ()) -> None:
        self.files = [SourceFile(name, data) for name, data in contents.items()]
        self.by_name = {file.name: file for file in self.files}
        self.words = WordIndex(self.files)
        self.resources = Resources(others)
        self._modules: dict[tuple[str, str], str | None] = {}

    @cached_property
    def size(self) -> int:
        return sum(len(file.data) for file in self.files)

    def afresh(self, changes: Mapping[str, bytes]) -> Project:
        """This project after `changes`, with nothing yet read."""
        contents = {file.name: changes.get(file.name, file.data) for file in self.files}
        return Project(contents, self.resources.paths)

    def file_of(self, module: str) -> SourceFile | None:
        return self.by_name.get(module + ".py") or self.by_name.get(
            os.path.join(module, "__init__.py")
        )

    def exists(self, module: str) -> bool:
        return module in self._folders or module + ".py" in self.by_name

    @cached_property
    def _folders(self) -> set[str]:
        folders: set[str] = set()
        for file in self.files:
            folder = os.path.dirname(file.name)
            while folder not in folders:
                folders.add(folder)
                folder = os.path.dirname(folder)
        return folders

    @cached_property
    def _roots(self) -> list[str]:
        """Folders that may be on `sys.path`: those that are no package themselves."""
        return sorted(folder for folder in self._folders if not self._is_package(folder))

    def _is_package(self, folder: str) -> bool:
        return os.path.join(folder, "__init__.py") in self.by_name

    def _is_distribution(self, folder: str) -> bool:
        marks = (os.path.join(folder, name) for name in ("pyproject.toml", "setup.py"))
        return any(mark in self.by_name or mark in self.resources.paths for mark in marks)

    def resolve(self, importer: SourceFile, written: str) -> str | None:
        """The module that `importer` means by `written`, if it is in the project."""
        return self.resolve_from(os.path.dirname(importer.name), written)

    def resolve_from(self, folder: str, written: str) -> str | None:
        key = (folder, written)
        if key not in self._modules:
            self._modules[key] = self._resolve(*key)
        return self._modules[key]

    def _resolve(self, folder: str, written: str) -> str | None:
        name = written.lstrip(".")
        parts = name.split(".") if name else []
        if name != written:
            for _ in range(len(written) - len(name) - 1):
                folder = os.path.dirname(folder)
            module = os.path.join(folder, *parts)
            return module if self.exists(module) else None
        if parts[0] in _STANDARD:
            return None
        nearest_first = sorted(
            self._offering(parts[0]), key=lambda root: -len(common_folder([root, folder]))
        )
        for root in nearest_first:
            module = os.path.join(root, *parts)
            above = (folder + os.sep).startswith(root.rstrip(os.sep) + os.sep)
            top = os.path.join(root, parts[0])
            # A stray `openai.py` in a far folder of scripts is not the `openai` that is meant.
            visible = above or self._is_package(top) or os.path.basename(root) in ("src", "lib")
            if visible and self.exists(module):
                return module
            # Packages of one repository may share a namespace, each in its own folder.
            if parts[1:] and self.file_of(module) and self._is_distribution(root):
                return module
        return None

    def _offering(self, top: str) -> list[str]:
        return self._roots_by_child.get(top, [])

    @cached_property
    def _roots_by_child(self) -> dict[str, list[str]]:
        roots = set(self._roots)
        offered: dict[str, list[str]] = {}
        for path in sorted([*self._folders, *self.by_name]):
            parent, child = os.path.split(path)
            if parent in roots:
                offered.setdefault(child.removesuffix(".py"), []).append(parent)
        return offered


_STANDARD = frozenset(
    "asyncio collections concurrent copy dataclasses datetime enum functools glob hashlib "
    "itertools json logging os pathlib platform random re string subprocess sys tempfile "
    "textwrap threading time types typing uuid".split()
)
