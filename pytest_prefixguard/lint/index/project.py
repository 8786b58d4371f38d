"""All files of a run: which of them have a word, and which one an import means."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from os.path import commonpath
from typing import NamedTuple

from pytest_prefixguard.lint.index.outline import Scope, Statement
from pytest_prefixguard.lint.index.resources import Resources
from pytest_prefixguard.lint.index.source import SourceFile

_SHELF = 48
_FROM_IMPORT = re.compile(r"from\s*([\w.\s]+?)\s*\bimport\b(.*)", re.DOTALL)
_CLASS = re.compile(rb"class +([^\s(\[:]+)(?:\[[^(\n]*\])?\(([^)]*)")
_BASE = re.compile(rb"(?:^|,)\s*(?:\w+\.)*([^\s,\[]+)")
_SET_FROM_OUTSIDE = re.compile(rb"\.(?<!self\.)(\w++)(?: \+?= |\.(?:append|extend)\()")
_DEFINITION = re.compile(rb"def +([^\s(\[]+)")
_ALIAS = re.compile(r"([\w.]+|\*)(?:\s+as\s+(\w+))?")


class Import(NamedTuple):
    module: str  # as written, with its leading dots
    member: str | None


def imports(statement: Statement) -> dict[str, Import]:
    """What an import statement binds, by local name; a star import binds "*"."""
    if statement.keyword == "import":
        return {
            alias or name.partition(".")[0]: Import(name if alias else name.partition(".")[0], None)
            for name, alias in _ALIAS.findall(statement.code, len("import"))
        }
    match = _FROM_IMPORT.match(statement.code)
    if not match:
        statement.file.faults.setdefault(statement.start, "invalid syntax")
        return {}
    module = "".join(match[1].split())
    return {alias or name: Import(module, name) for name, alias in _ALIAS.findall(match[2])}


class Project:
    """Modules are named by their path without `.py`, which serves namespace packages too."""

    def __init__(self, files: Sequence[SourceFile], others: Sequence[str] = ()) -> None:
        self.files = files
        self.resources = Resources(others)
        self._by_name = {file.name: file for file in files}
        self._having: dict[str, list[SourceFile]] = {}
        self._definitions: dict[str, list[Scope]] = {}
        self._modules: dict[tuple[str, str], str | None] = {}

    @cached_property
    def vocabulary(self) -> set[bytes]:
        return set().union(*(words for words, _ in self._shelves))

    @cached_property
    def _shelves(self) -> list[tuple[set[bytes], Sequence[SourceFile]]]:
        """The files in groups, each with all of its words, so that a rare word is found fast."""
        groups = [self.files[at : at + _SHELF] for at in range(0, len(self.files), _SHELF)]
        return [(set().union(*(file.words for file in files)), files) for files in groups]

    @cached_property
    def _word_list(self) -> bytes:
        return b"\n".join((b"", *self.vocabulary, b""))

    def words_like(self, pattern: str) -> list[str]:
        """The words of the project that match a name with `*` at its start, its end or both."""
        if "*" not in pattern:
            return [pattern]
        core, words, found = max(pattern.split("*"), key=len).encode(), self._word_list, set()
        for match in re.finditer(re.escape(core), words) if core else ():
            start = words.rfind(b"\n", 0, match.start()) + 1
            found.add(words[start : words.find(b"\n", start)].decode(errors="replace"))
        return sorted(word for word in found if fnmatchcase(word, pattern))

    def having(self, word: str) -> list[SourceFile]:
        if word not in self._having:
            encoded = word.encode()
            self._having[word] = [
                file
                for words, files in self._shelves
                if encoded in words
                for file in files
                if encoded in file.words
            ]
        return self._having[word]

    @cached_property
    def _setters(self) -> dict[bytes, list[SourceFile]]:
        return self._index(_SET_FROM_OUTSIDE)

    def setters(self, name: str) -> list[SourceFile]:
        """The files that may write an attribute `name` of something other than `self`."""
        return self._setters.get(name.encode(), [])

    def _index(self, pattern: re.Pattern[bytes]) -> dict[bytes, list[SourceFile]]:
        found: dict[bytes, list[SourceFile]] = {}
        for file in self.files:
            for name in set(pattern.findall(file.data)):
                found.setdefault(name, []).append(file)
        return found

    @cached_property
    def _definers(self) -> dict[bytes, list[SourceFile]]:
        return self._index(_DEFINITION)

    @cached_property
    def _derived(self) -> dict[bytes, list[tuple[SourceFile, str]]]:
        found: dict[bytes, list[tuple[SourceFile, str]]] = {}
        for file in self.files:
            for name, bases in _CLASS.findall(file.data):
                for base in dict.fromkeys(_BASE.findall(bases)):
                    found.setdefault(base, []).append((file, name.decode(errors="replace")))
        return found

    def naming_as_base(self, name: str) -> list[tuple[SourceFile, str]]:
        """The classes, by file and name, that have `name` among their bases."""
        return self._derived.get(name.encode(), [])

    def defines(self, name: str) -> bool:
        """Whether some function, method or class may be called `name`."""
        return name.encode() in self._definers or name[:1].isupper()

    def definers(self, name: str) -> list[SourceFile]:
        return self._definers.get(name.encode(), [])

    def definitions(self, name: str) -> list[Scope]:
        """Every function or method called `name`."""
        if name not in self._definitions:
            found = self._definitions[name] = []
            for file in self.definers(name):
                for offset in file.occurrences(name, "def {}"):
                    scope = file.module.at(offset)
                    if isinstance(scope, Scope) and scope.name == name and offset < scope.end:
                        found.append(scope)
        return self._definitions[name]

    def file_of(self, module: str) -> SourceFile | None:
        return self._by_name.get(module + ".py") or self._by_name.get(
            os.path.join(module, "__init__.py")
        )

    def exists(self, module: str) -> bool:
        return module in self._folders or module + ".py" in self._by_name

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
        return os.path.join(folder, "__init__.py") in self._by_name

    def resolve(self, importer: SourceFile, written: str) -> str | None:
        """The module that `importer` means by `written`, if it is in the project."""
        key = (os.path.dirname(importer.name), written)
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
            self._offering(parts[0]), key=lambda root: -len(commonpath([root, folder]))
        )
        for root in nearest_first:
            module = os.path.join(root, *parts)
            above = (folder + os.sep).startswith(root.rstrip(os.sep) + os.sep)
            top = os.path.join(root, parts[0])
            # A stray `openai.py` in a far folder of scripts is not the `openai` that is meant.
            visible = above or self._is_package(top) or os.path.basename(root) in ("src", "lib")
            if visible and self.exists(module):
                return module
        return None

    def _offering(self, top: str) -> list[str]:
        return self._roots_by_child.get(top, [])

    @cached_property
    def _roots_by_child(self) -> dict[str, list[str]]:
        roots = set(self._roots)
        offered: dict[str, list[str]] = {}
        for path in sorted([*self._folders, *self._by_name]):
            parent, child = os.path.split(path)
            if parent in roots:
                offered.setdefault(child.removesuffix(".py"), []).append(parent)
        return offered


_STANDARD = frozenset(
    "asyncio collections concurrent copy dataclasses datetime enum functools glob hashlib "
    "itertools json logging os pathlib platform random re string subprocess sys tempfile "
    "textwrap threading time types typing uuid".split()
)
