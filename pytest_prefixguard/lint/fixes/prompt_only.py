"""Proof that a clock's reading goes into the prompt's text and nowhere else.

The value is followed forwards from the clock. Each step must be one that only builds text, and
each use of a variable or a function on the way must end at the prompt too.
"""

from enum import Enum, auto
from typing import NamedTuple

import libcst as cst
from libcst import matchers as m
from libcst.metadata import ClassScope

from pytest_prefixguard.lint.fixes import consumers, names
from pytest_prefixguard.lint.fixes.trees import Tree, Trees
from pytest_prefixguard.lint.syntax.place import Place

_TEXT_METHODS = "strftime isoformat ctime format strip lstrip rstrip upper lower".split()
_TEXT_FUNCTIONS = ("textwrap.dedent", "inspect.cleandoc")
_TEXT_KEY = m.SimpleString(m.MatchRegex(".(text|content|description)."))
_LITERAL = consumers.TEXT | m.ConcatenatedString()
_DEEPEST = 30


class Form(Enum):
    """What holds the reading at one step of its way."""

    DATETIME = auto()
    TEXT = auto()
    PARTS = auto()  # a list or a tuple, until it is joined or formatted
    BLOCKS = auto()  # such as `{"type": "text", "text": ...}`, or a list of those


class Follower(NamedTuple):
    trees: Trees
    sink: Place

    def ends_in_prompt(self, node: cst.CSTNode, tree: Tree, form: Form, depth: int = 0) -> bool:
        if depth > _DEEPEST:
            return False
        if tree.is_whole_expression_at(node, self.sink):
            return form in (Form.TEXT, Form.BLOCKS)
        if step := self._built_from(node, tree, form):
            return self.ends_in_prompt(step[0], tree, step[1], depth + 1)
        uses = None
        match parent := tree.parents[node]:
            case (
                cst.Assign(targets=[cst.AssignTarget(target=target)]) | cst.AnnAssign(target=target)
            ) if parent.value is node:
                uses = self._reads_of(target, tree)
            case cst.AugAssign(operator=cst.AddAssign()) if form is Form.TEXT:
                uses = self._reads_of(parent.target, tree)
            case cst.Arg() if (parts := _list_appended_to(parent, tree)) and form is Form.TEXT:
                uses, form = self._reads_of(parts, tree), Form.PARTS
            case cst.Return():
                uses = self._calls_of(tree.enclosing(node, cst.FunctionDef), tree)
        return bool(uses) and all(self.ends_in_prompt(*use, form, depth + 1) for use in uses or ())

    def _built_from(
        self, node: cst.CSTNode, tree: Tree, form: Form
    ) -> tuple[cst.CSTNode, Form] | None:
        """The expression around `node`, if that only builds text or a request's blocks from it."""
        parent = tree.parents[node]
        outer = tree.parents.get(parent, parent)
        match parent:
            case cst.FormattedStringExpression() if isinstance(outer, cst.FormattedString):
                return outer, Form.TEXT
            case cst.ConcatenatedString():
                return parent, form
            case cst.IfExp() if parent.test is not node:
                return parent, form
            case cst.BinaryOperation(operator=cst.Add()) if form is not Form.DATETIME:
                return parent, form
            case cst.BinaryOperation(operator=cst.Modulo()) if self._is_literal(parent.left, tree):
                return parent, Form.TEXT
            case cst.Attribute() if m.matches(outer, m.Call()):
                return (outer, Form.TEXT) if parent.attr.value in _TEXT_METHODS else None
            case cst.Element() if isinstance(outer, cst.List | cst.Tuple):
                return outer, form if form is Form.BLOCKS else Form.PARTS
            case cst.DictElement() if m.matches(parent.key, _TEXT_KEY):
                return (outer, Form.BLOCKS) if form in (Form.TEXT, Form.BLOCKS) else None
            case cst.Arg(star="") if isinstance(outer, cst.Call) and self._gives_text(outer, tree):
                return outer, Form.TEXT
        return None

    def _gives_text(self, call: cst.Call, tree: Tree) -> bool:
        match call.func:
            case cst.Name(value="str"):
                return tree.is_builtin("str", call)
            case cst.Attribute(attr=cst.Name(value="format" | "join"), value=template):
                return self._is_literal(template, tree)
        return tree.imported_as(call.func) in _TEXT_FUNCTIONS

    def _is_literal(self, node: cst.CSTNode, tree: Tree) -> bool:
        defined = names.definition(node, tree, self.trees)
        value = names.assigned_value(defined[0].node, defined[1]) if defined else node
        return value is not None and m.matches(value, _LITERAL)

    def _reads_of(self, target: cst.CSTNode, tree: Tree) -> list[names.Use] | None:
        """None for an attribute or an item, which code that we cannot see may read."""
        if not isinstance(target, cst.Name) or not (found := tree.bindings(target.value, target)):
            return None
        if isinstance(found[0].scope, ClassScope):
            return None
        uses = names.uses(target.value, found[0].scope, tree, self.trees)
        return uses and [use for use in uses if not _only_writes(*use)]

    def _calls_of(self, function: cst.FunctionDef | None, tree: Tree) -> list[names.Use] | None:
        """None unless every mention of the function calls it."""
        if function is None or function.decorators or function.asynchronous:
            return None
        uses = self._reads_of(function.name, tree) or []
        calls = [names.Use(home.parents[node], home) for node, home in uses]
        return calls if all(isinstance(call.node, cst.Call) for call in calls) else None


def _list_appended_to(argument: cst.Arg, tree: Tree) -> cst.Name | None:
    """The `parts` of `parts.append(argument)`, if it is a list that no other name shares."""
    match tree.parents[argument]:
        case cst.Call(func=cst.Attribute(value=cst.Name() as parts, attr=cst.Name(value="append"))):
            targets = (getattr(each, "node", parts) for each in tree.bindings(parts.value, parts))
            values = (names.assigned_value(target, tree) for target in targets)
            return parts if all(isinstance(value, cst.List) for value in values) else None
    return None


def _only_writes(use: cst.CSTNode, tree: Tree) -> bool:
    match parent := tree.parents[use]:
        case cst.AssignTarget() | cst.FunctionDef():
            return True
        case cst.AnnAssign() | cst.AugAssign(operator=cst.AddAssign()):
            return parent.target is use
    return m.matches(parent, m.Attribute(attr=m.Name("append") | m.Name("extend")))
