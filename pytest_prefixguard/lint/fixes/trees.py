"""Whole libcst trees of the few files that a fix looks at, with each name's bindings."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import libcst as cst
from libcst import metadata

from pytest_prefixguard.lint.findings import Place
from pytest_prefixguard.lint.index.project import Project
from pytest_prefixguard.lint.index.source import SourceFile
from pytest_prefixguard.lint.index.syntax import children, walk

Change = Callable[[Any], cst.CSTNode]


class Tree:
    def __init__(self, file: SourceFile, module: cst.Module) -> None:
        self.file, self.name, self._module = file, file.name, module
        self._wrapper = metadata.MetadataWrapper(module, unsafe_skip_copy=True)
        self.extents = self._wrapper.resolve(metadata.PositionProvider)
        # Each metadata provider costs milliseconds to start, whatever the file's size.
        self.parents = {child: node for node in walk(module) for child in children(node)}
        self._by_line: defaultdict[int, list[tuple[int, cst.CSTNode]]] = defaultdict(list)
        for order, (node, extent) in enumerate(self.extents.items()):
            if node in self.parents:
                self._by_line[extent.start.line].append((order, node))

    @cached_property
    def scopes(self) -> Mapping[cst.CSTNode, metadata.Scope | None]:
        return self._wrapper.resolve(metadata.ScopeProvider)

    def code(self, node: cst.CSTNode) -> str:
        return self._module.code_for_node(node)

    def is_at(self, node: cst.CSTNode, place: Place) -> bool:
        start = self.extents[node].start
        return (self.name, start.line, start.column + 1) == place[:3]

    def statement_at(self, place: Place) -> Iterator[cst.CSTNode]:
        """The nodes of the statement at `place`; of a compound one, those in its header."""
        statement = self.file.module.at(self.file.offset_of(place))
        first, last = (self.file.place(at).line for at in (statement.start, statement.end - 1))
        found = sorted(pair for line in range(first, last + 1) for pair in self._by_line[line])
        return (node for _, node in found)

    def bindings(self, name: str, near: cst.CSTNode) -> list[metadata.BaseAssignment]:
        scope = self.scopes.get(near)
        return list(scope[name]) if scope else []

    def is_builtin(self, name: str, near: cst.CSTNode) -> bool:
        if not self.file.has_word(name):
            return True
        found = self.bindings(name, near)
        return bool(found) and all(isinstance(b, metadata.BuiltinAssignment) for b in found)

    def imported_as(self, node: cst.CSTNode) -> str:
        """The full name of what an expression such as `listdir` or `os.listdir` was imported as."""
        scope = self.scopes.get(node)
        names = list(scope.get_qualified_names_for(node)) if scope else []
        is_import = len(names) == 1 and names[0].source is metadata.QualifiedNameSource.IMPORT
        return names[0].name if is_import else ""

    def edited(self, changes: Mapping[cst.CSTNode, Change]) -> bytes:
        class Editor(cst.CSTTransformer):
            def on_leave(self, original_node: Any, updated_node: Any) -> Any:
                change = changes.get(original_node)
                return change(updated_node) if change else updated_node

        return self._module.visit(Editor()).bytes


class Edit(NamedTuple):
    tree: Tree
    node: cst.CSTNode
    change: Change


class Trees:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._trees: dict[str, Tree | None] = {}

    def of(self, name: str) -> Tree | None:
        """None for a template, and for a file that would not come back byte for byte."""
        if name not in self._trees and (file := self.project.by_name.get(name)):
            self._trees[name] = None
            with suppress(cst.ParserSyntaxError, SyntaxError, ValueError, RecursionError):
                if (module := cst.parse_module(file.data)).bytes == file.data:
                    self._trees[name] = Tree(file, module)
        return self._trees.get(name)
