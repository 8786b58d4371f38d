"""Proof that an expression's whole order is that of one set or listing, and so means nothing."""

from typing import NamedTuple

import libcst as cst
from libcst import matchers as m
from libcst.metadata import Assignment, ClassScope

from pytest_prefixguard.lint.fixes import consumers, names
from pytest_prefixguard.lint.fixes.paths import is_pathlib_path
from pytest_prefixguard.lint.fixes.trees import Tree, Trees
from pytest_prefixguard.lint.syntax.place import Place

LISTS = ("os.listdir", "glob.glob")
_PATH_METHODS = ("iterdir", "glob", "rglob")
_SET_METHODS = ("union", "difference", "intersection", "symmetric_difference", "copy")
_TEXT_ITEM = m.Element(consumers.TEXT)
_SET_OPERATOR = m.BitOr() | m.BitAnd() | m.BitXor() | m.Subtract()
_DEEPEST = 12


class Unordered(NamedTuple):
    is_set: bool = False
    sortable: bool = False
    """Its items are known to be all text, or all paths."""
    is_lazy: bool = False
    """It is an iterator, which `sorted` would use up before a loop's first round."""
    runs_code: bool = False
    """Taking an item runs the project's code, as in a generator expression."""
    may_be_paired: bool = False
    """Two places go through it, and may count on getting the items in the same order."""


class Prover(NamedTuple):
    trees: Trees
    source: Place | None  # None accepts any set or listing

    def of(self, node: cst.CSTNode, tree: Tree, depth: int = 0) -> Unordered | None:
        """None unless `node` is the source, or keeps the source's order and adds none."""
        if depth > _DEEPEST:
            return None
        depth += 1
        is_source = self.source is None or tree.is_at(node, self.source)
        if is_source and (found := self._origin(node, tree)):
            return found
        if value := names.attribute_value(node, tree, self.trees):
            return _if_changed(self.of(value, tree, depth))
        match node:
            case cst.Name() | cst.Attribute():
                defined = names.definition(node, tree, self.trees)
                return self._variable(*defined, depth) if defined else None
            case cst.ListComp() | cst.GeneratorExp():
                return self._comprehension(node, tree, depth)
            case cst.Call(
                func=cst.Name(value="list" | "tuple" as name), args=[cst.Arg(star="") as arg]
            ) if tree.is_builtin(name, node):
                inner = self.of(arg.value, tree, depth)
                return inner and inner._replace(is_set=False, is_lazy=False, runs_code=False)
            case cst.Call(
                func=cst.Name(value="map"), args=[cst.Arg(star=""), cst.Arg(star="") as arg]
            ) if tree.is_builtin("map", node):
                inner = self.of(arg.value, tree, depth)
                return inner and inner._replace(is_set=False, sortable=False)
            case cst.Call() if defined := names.definition(node.func, tree, self.trees):
                return self._returned(*defined, depth)
            case cst.BinaryOperation() if m.matches(node.operator, _SET_OPERATOR):
                # The left side decides the result's type.
                left = self._replace(source=None).of(node.left, tree, depth)
                sides = (self.of(side, tree, depth) for side in (node.left, node.right))
                return _if_changed(left) if any(sides) else None
            case cst.Call(func=cst.Attribute() as method) if method.attr.value in _SET_METHODS:
                return _if_changed(self.of(method.value, tree, depth))
        return None

    def _origin(self, node: cst.CSTNode, tree: Tree) -> Unordered | None:
        match node:
            case cst.Set():
                return Unordered(is_set=True, sortable=_has_only_text(node))
            case cst.SetComp():
                return Unordered(is_set=True, sortable=m.matches(node.elt, consumers.TEXT))
            case cst.Call(func=cst.Name(value="set" | "frozenset" as name)) if tree.is_builtin(
                name, node
            ):
                is_plain = m.matches(node, m.Call(args=consumers.ONE_ARGUMENT))
                return Unordered(True, sortable=is_plain and _has_only_text(node.args[0].value))
            case cst.Call() if (lister := tree.imported_as(node.func)) in (*LISTS, "glob.iglob"):
                return Unordered(sortable=True, is_lazy=lister not in LISTS)
            case cst.Call(func=cst.Attribute() as method) if method.attr.value in _PATH_METHODS:
                is_path = is_pathlib_path(method.value, tree, self.trees)
                return Unordered(sortable=True, is_lazy=True) if is_path else None
        return None

    def _comprehension(
        self, node: cst.ListComp | cst.GeneratorExp, tree: Tree, depth: int
    ) -> Unordered | None:
        loop, is_lazy = node.for_in, isinstance(node, cst.GeneratorExp)
        if loop.inner_for_in or loop.asynchronous or not (inner := self.of(loop.iter, tree, depth)):
            return None
        is_same = isinstance(node.elt, cst.Name) and node.elt.deep_equals(loop.target)
        sortable = isinstance(node.elt, cst.FormattedString) or (is_same and inner.sortable)
        return inner._replace(is_set=False, sortable=sortable, is_lazy=is_lazy, runs_code=is_lazy)

    def _returned(self, binding: Assignment, tree: Tree, depth: int) -> Unordered | None:
        function = binding.node
        if not m.matches(function, m.FunctionDef(decorators=[], asynchronous=None)):
            return None
        exits = m.findall(function, m.Return() | m.Yield())
        value = exits[0].value if len(exits) == 1 and isinstance(exits[0], cst.Return) else None
        if not value or not (found := self.of(value, tree, depth)):
            return None
        uses = names.uses(binding.name, binding.scope, tree, self.trees) or []
        calls = [names.Use(home.parents[node], home) for node, home in uses]
        return _paired_if_walked_twice(found, calls)

    def _variable(self, binding: Assignment, tree: Tree, depth: int) -> Unordered | None:
        value = names.assigned_value(binding.node, tree)
        if not value or not (found := self.of(value, tree, depth)):
            return None
        uses = names.uses(binding.name, binding.scope, tree, self.trees)
        if uses is None or isinstance(binding.scope, ClassScope):
            return _if_changed(found)
        uses = [use for use in uses if use.node is not binding.node]
        if any(names.assigned_value(*use) for use in uses):  # as in `module.NAME = other`
            return None
        found = _paired_if_walked_twice(found, uses)
        return found if all(consumers.only_reads(*use) for use in uses) else _if_changed(found)


def _paired_if_walked_twice(found: Unordered, uses: list[names.Use]) -> Unordered:
    expressions = (use for use in uses if isinstance(use.node, cst.BaseExpression))
    walks = sum(consumers.keeps_positions(*use) for use in expressions)
    return found._replace(may_be_paired=found.may_be_paired or walks > 1)


def _if_changed(found: Unordered | None) -> Unordered | None:
    """A set stays a set whatever is put in it; a list may be given an order on purpose."""
    return found._replace(sortable=False) if found and found.is_set else None


def _has_only_text(display: cst.CSTNode) -> bool:
    items = getattr(display, "elements", ())
    return bool(items) and all(m.matches(item, _TEXT_ITEM) for item in items)
