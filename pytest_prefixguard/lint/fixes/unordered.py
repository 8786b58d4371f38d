"""Proof that an expression's whole order is that of one set or listing, and so means nothing."""

import re
from typing import NamedTuple

import libcst as cst
from libcst import matchers as m
from libcst.metadata import Assignment, BaseAssignment, ImportAssignment

from pytest_prefixguard.lint.findings import Place
from pytest_prefixguard.lint.fixes.trees import Tree, Trees

LISTS = ("os.listdir", "glob.glob")
_PATH_METHODS = ("iterdir", "glob", "rglob")
_SET_METHODS = ("union", "difference", "intersection", "symmetric_difference", "copy")
_TEXT = m.Element(m.SimpleString(m.MatchRegex("(?s)['\"].*")) | m.FormattedString())
_SET_OPERATOR = m.BitOr() | m.BitAnd() | m.BitXor() | m.Subtract()
_DEEPEST = 12


class Unordered(NamedTuple):
    is_set: bool
    sortable: bool
    """Its items are known to be all text, or all paths."""


class Prover(NamedTuple):
    trees: Trees
    source: Place

    def of(self, node: cst.CSTNode, tree: Tree, depth: int = 0) -> Unordered | None:
        """None unless `node` is the source, or keeps the source's order and adds none."""
        if depth > _DEEPEST:
            return None
        if tree.is_at(node, self.source) and (found := _origin(node, tree)):
            return found
        if m.matches(node, m.Attribute(m.Name("self"))):
            return self._attribute(cst.ensure_type(node, cst.Attribute), tree, depth + 1)
        if isinstance(node, cst.Name | cst.Attribute):
            bound = self._binding(node, tree)
            return self._bound(*bound, depth + 1) if bound else None
        match node:
            case cst.ListComp() | cst.GeneratorExp() if not node.for_in.inner_for_in:
                inner = self.of(node.for_in.iter, tree, depth + 1)
                is_same = node.elt.deep_equals(node.for_in.target)
                is_text = isinstance(node.elt, cst.FormattedString)
                return inner and Unordered(False, is_text or (is_same and inner.sortable))
            case cst.Call(
                func=cst.Name(value="list" | "tuple" as name), args=[cst.Arg(star="") as arg]
            ):
                inner = self.of(arg.value, tree, depth + 1) if tree.is_builtin(name, node) else None
                return inner and inner._replace(is_set=False)
            case cst.Call(func=cst.Name(value="map"), args=[_, cst.Arg(star="") as arg]):
                inner = (
                    self.of(arg.value, tree, depth + 1) if tree.is_builtin("map", node) else None
                )
                return inner and Unordered(False, False)
            case cst.Call() if bound := self._binding(node.func, tree):
                return self._returned(bound[0].node, bound[1], depth + 1)
            case cst.BinaryOperation() if m.matches(node.operator, _SET_OPERATOR):
                sides = [self.of(side, tree, depth + 1) for side in (node.left, node.right)]
                return Unordered(True, False) if any(s and s.is_set for s in sides) else None
            case cst.Call(func=cst.Attribute() as method) if method.attr.value in _SET_METHODS:
                inner = self.of(method.value, tree, depth + 1)
                return Unordered(True, False) if inner and inner.is_set else None
        return None

    def _binding(self, node: cst.CSTNode, tree: Tree) -> tuple[Assignment, Tree] | None:
        """The one place that gives a name its value, here or in the module that it comes from."""
        root = node.value if isinstance(node, cst.Attribute) else node
        binding = _only(tree.bindings(root.value, root)) if isinstance(root, cst.Name) else None
        if not isinstance(binding, ImportAssignment):
            return (binding, tree) if binding and root is node else None
        module, _, name = tree.imported_as(node).rpartition(".")
        project = self.trees.project
        path = project.resolve(tree.file, module or ".")
        home = self.trees.of(file.name) if path and (file := project.file_of(path)) else None
        scope = next(filter(None, home.scopes.values()), None) if home else None
        binding = _only(list(scope.globals[name])) if scope else None
        return (binding, home) if binding and home else None

    def _returned(self, function: cst.CSTNode, tree: Tree, depth: int) -> Unordered | None:
        if not m.matches(function, m.FunctionDef(decorators=[], asynchronous=None)):
            return None
        exits = m.findall(function, m.Return() | m.Yield())
        value = exits[0].value if len(exits) == 1 and isinstance(exits[0], cst.Return) else None
        return self.of(value, tree, depth) if value else None

    def _bound(self, binding: Assignment, tree: Tree, depth: int) -> Unordered | None:
        value = _assigned(binding.node, tree)
        found = self.of(value, tree, depth) if value else None
        if not found or all(_only_reads(access.node, tree) for access in binding.references):
            is_shared = binding.scope is binding.scope.globals
            return _if_changed(found) if is_shared and self._is_changed(binding.name) else found
        return _if_changed(found)

    def _attribute(self, node: cst.Attribute, tree: Tree, depth: int) -> Unordered | None:
        """Only a set, and only where the whole project assigns that name once."""
        name = node.attr.value
        assignment = re.compile(rf"\b{name}\s*(?::[^=\n]+)?=(?!=)")
        files = self.trees.project.words.having(name)
        if sum(len(assignment.findall(file.masked)) for file in files) != 1:
            return None
        targets = (n for n in tree.extents if isinstance(n, cst.Attribute) and n.attr.value == name)
        value = next(filter(None, (_assigned(target, tree) for target in targets)), None)
        return _if_changed(self.of(value, tree, depth)) if value else None

    def _is_changed(self, name: str) -> bool:
        change = re.compile(rf"\b{name}\s*(\.\s*\w+\s*\(|[|+^]=)|\.{name}\s*=(?!=)|\b{name}\s+as\b")
        return any(change.search(file.masked) for file in self.trees.project.words.having(name))


def _only(bindings: list[BaseAssignment]) -> Assignment | None:
    return bindings[0] if len(bindings) == 1 and isinstance(bindings[0], Assignment) else None


def _if_changed(found: Unordered | None) -> Unordered | None:
    """A set stays a set whatever is put in it; a list may be given an order on purpose."""
    return Unordered(True, False) if found and found.is_set else None


def _origin(node: cst.CSTNode, tree: Tree) -> Unordered | None:
    match node:
        case cst.Set():
            return Unordered(True, all(m.matches(item, _TEXT) for item in node.elements))
        case cst.SetComp():
            return Unordered(True, isinstance(node.elt, cst.FormattedString))
        case cst.Call(func=cst.Name(value="set" | "frozenset" as name)) if tree.is_builtin(
            name, node
        ):
            items = getattr(node.args[0].value, "elements", None) if node.args else None
            return Unordered(True, bool(items) and all(m.matches(i, _TEXT) for i in items or ()))
        case cst.Call() if tree.imported_as(node.func) in (*LISTS, "glob.iglob"):
            return Unordered(False, True)
        case cst.Call(func=cst.Attribute() as method) if method.attr.value in _PATH_METHODS:
            return Unordered(False, tree.file.has_word("pathlib"))
    return None


def _assigned(target: cst.CSTNode, tree: Tree) -> cst.BaseExpression | None:
    parent = tree.parents.get(target)
    if isinstance(parent, cst.AssignTarget):
        statement = cst.ensure_type(tree.parents[parent], cst.Assign)
        return statement.value if len(statement.targets) == 1 else None
    return parent.value if isinstance(parent, cst.AnnAssign) and parent.target is target else None


def _only_reads(use: cst.CSTNode, tree: Tree) -> bool:
    parent = tree.parents.get(use)
    if isinstance(parent, cst.Arg):
        readers = m.OneOf(*map(m.Name, ("len", "list", "tuple", "sorted", "set", "bool")))
        return m.matches(tree.parents[parent], m.Call(readers | m.Attribute(attr=m.Name("join"))))
    reading = (cst.For, cst.CompFor, cst.ComparisonTarget, cst.If, cst.UnaryOperation)
    return isinstance(parent, (*reading, cst.FormattedStringExpression, cst.BinaryOperation))
