"""Whole libcst trees of the few files that a fix looks at, with each name's bindings."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import libcst as cst
from libcst import matchers as m
from libcst import metadata

from pytest_prefixguard.lint.fixes.walking import children, walk
from pytest_prefixguard.lint.resolve.project import Project
from pytest_prefixguard.lint.syntax.outline import SourceFile
from pytest_prefixguard.lint.syntax.place import Place

Change = Callable[[Any], cst.CSTNode]
_Node = TypeVar("_Node", bound=cst.CSTNode)


class Tree:
    def __init__(self, file: SourceFile, module: cst.Module) -> None:
        self.file, self.name, self.module = file, file.name, module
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

    def enclosing(self, node: cst.CSTNode, kind: type[_Node]) -> _Node | None:
        parent = self.parents.get(node)
        return (
            parent if parent is None or isinstance(parent, kind) else self.enclosing(parent, kind)
        )

    def is_at(self, node: cst.CSTNode, place: Place) -> bool:
        start = self.extents[node].start
        return (self.name, start.line, start.column + 1) == place[:3]

    def is_whole_expression_at(self, node: cst.CSTNode, place: Place) -> bool:
        """Whether `node` starts at `place`, and is not just the start of a longer expression."""
        parent = self.parents[node]
        is_part = isinstance(parent, cst.BaseExpression) and self.is_at(parent, place)
        return self.is_at(node, place) and not is_part

    def statement_at(self, place: Place) -> Iterator[cst.CSTNode]:
        """The nodes of the statement at `place`; of a compound one, those in its header."""
        statement = self.file.module.at(self.file.offset_of(place))
        first, last = (self.file.place(at).line for at in (statement.start, statement.end - 1))
        found = sorted(pair for line in range(first, last + 1) for pair in self._by_line[line])
        return (node for _, node in found)

    def variables(self, name: str) -> Iterator[cst.Name]:
        """Each place where `name` is written as a variable: no attribute, keyword or import."""
        for node, parent in self.parents.items():
            if isinstance(node, cst.Name) and node.value == name:
                is_label = node in (getattr(parent, "attr", None), getattr(parent, "keyword", None))
                is_import = isinstance(
                    parent, cst.ImportAlias | cst.ImportFrom | cst.LazyImportFrom
                )
                if not is_label and not is_import:
                    yield node

    def bindings(self, name: str, near: cst.CSTNode) -> list[metadata.BaseAssignment]:
        """All that may give `name` its value at `near`, or nothing if that is not certain."""
        scope = self.scopes.get(near)
        found = list(scope[name]) if scope and name not in self._untracked_names else []
        return [] if any(map(self._may_be_replaced_by_a_star, found)) else found

    def is_builtin(self, name: str, near: cst.CSTNode) -> bool:
        if not self.file.has_word(name) and not self._star_imports:
            return True
        found = self.bindings(name, near)
        return bool(found) and all(isinstance(b, metadata.BuiltinAssignment) for b in found)

    def imported_as(self, node: cst.CSTNode) -> str:
        """The full name of what an expression such as `listdir` or `os.listdir` was imported as."""
        root = node
        while isinstance(root, cst.Attribute):
            root = root.value
        if not isinstance(root, cst.Name) or not (found := self.bindings(root.value, root)):
            return ""
        scope = self.scopes.get(node)
        names = list(scope.get_qualified_names_for(node)) if scope else []
        is_import = all(isinstance(binding, metadata.ImportAssignment) for binding in found)
        return names[0].name if is_import and len(names) == 1 else ""

    @cached_property
    def _untracked_names(self) -> set[str]:
        """Names that `case`, `:=` or `lazy` binds, which libcst puts in the wrong scope or none."""
        bound: list[cst.CSTNode | None] = []
        for node in self.parents:
            match node:
                case cst.MatchAs(name=name) | cst.MatchStar(name=name):
                    bound.append(name)
                case cst.MatchMapping():
                    bound.append(node.rest)
                case cst.NamedExpr():
                    bound.append(node.target)
                case cst.LazyImport() | cst.LazyImportFrom():
                    bound += walk(node)
        return {name.value for name in bound if isinstance(name, cst.Name)}

    @cached_property
    def _star_imports(self) -> list[cst.CSTNode]:
        return [parent for node, parent in self.parents.items() if isinstance(node, cst.ImportStar)]

    def _may_be_replaced_by_a_star(self, binding: metadata.BaseAssignment) -> bool:
        if not isinstance(binding, metadata.Assignment):
            # The standard library exports none of the builtins that the fixes ask about.
            standard = m.Name(m.MatchIfTrue(sys.stdlib_module_names.__contains__))
            harmless = m.ImportFrom(standard, relative=[])
            return not all(m.matches(star, harmless) for star in self._star_imports)
        line = self.extents[binding.node].start.line
        is_global = binding.scope is binding.scope.globals
        return is_global and any(self.extents[s].start.line >= line for s in self._star_imports)

    def edited(self, changes: Mapping[cst.CSTNode, Change]) -> bytes:
        class Editor(cst.CSTTransformer):
            def on_leave(self, original_node: Any, updated_node: Any) -> Any:
                change = changes.get(original_node)
                return change(updated_node) if change else updated_node

        return self.module.visit(Editor()).bytes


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
