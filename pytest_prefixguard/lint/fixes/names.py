"""Where a name gets its value, and where it is used, across the project's files."""

import re
from typing import NamedTuple

import libcst as cst
from libcst import matchers as m
from libcst.metadata import Assignment, BaseAssignment, ImportAssignment, Scope

from pytest_prefixguard.lint.fixes.trees import Tree, Trees

_MOST_FILES = 50  # that are parsed to find the uses of one name
_READS_BY_STRING = m.Call(m.Name(m.MatchRegex("locals|globals|eval|exec"))) | m.Call(
    m.Name("vars"), []
)


class Use(NamedTuple):
    node: cst.CSTNode
    tree: Tree


def definition(node: cst.CSTNode, tree: Tree, trees: Trees) -> tuple[Assignment, Tree] | None:
    """The one place that gives a name its value, here or in the module that it comes from."""
    root = node.value if isinstance(node, cst.Attribute) else node
    binding = _only(tree.bindings(root.value, root)) if isinstance(root, cst.Name) else None
    if not isinstance(binding, ImportAssignment):
        return (binding, tree) if binding and root is node else None
    module, _, name = tree.imported_as(node).rpartition(".")
    path = trees.project.resolve(tree.file, module or ".") if name else None
    home = trees.of(file.name) if path and (file := trees.project.file_of(path)) else None
    binding = _only(home.bindings(name, home.module.body[0])) if home and home.module.body else None
    return (binding, home) if binding and home else None


def assigned_value(target: cst.CSTNode, tree: Tree) -> cst.BaseExpression | None:
    """The right side of `target = value`, if the value gets no second name there."""
    parent = tree.parents.get(target)
    if isinstance(parent, cst.AssignTarget):
        statement = cst.ensure_type(tree.parents[parent], cst.Assign)
        return statement.value if len(statement.targets) == 1 else None
    return parent.value if isinstance(parent, cst.AnnAssign) and parent.target is target else None


def attribute_value(node: cst.CSTNode, tree: Tree, trees: Trees) -> cst.BaseExpression | None:
    """The value of `self.name`, if its class assigns it once and nothing else does."""
    if not isinstance(node, cst.Attribute) or not m.matches(node.value, m.Name("self")):
        return None
    name, owner = node.attr.value, tree.enclosing(node, cst.ClassDef)
    assignment = re.compile(rf"\b{name}\s*(?::[^=\n]+)?=(?!=)")
    if sum(len(assignment.findall(f.masked)) for f in trees.project.words.having(name)) != 1:
        return None
    targets = m.findall(owner, m.Attribute(m.Name("self"), m.Name(name))) if owner else ()
    return next(filter(None, (assigned_value(target, tree) for target in targets)), None)


def uses(name: str, scope: Scope, tree: Tree, trees: Trees) -> list[Use] | None:
    """Every expression that may mean this variable, or None if some could be missed."""
    if m.findall(getattr(scope, "node", tree.module), _READS_BY_STRING):
        return None
    own = (n for n in tree.variables(name) if any(b.scope is scope for b in tree.bindings(name, n)))
    found = [Use(node, tree) for node in own]
    if scope is not scope.globals:
        return found
    imported = re.compile(rf"\bimport\b(\s*\*|[\w\s,(\\]*?\b{name}\b)")
    files = [
        file
        for file in trees.project.words.having(name)
        if file is not tree.file
        and (imported.search(file.masked) or re.search(rf"\.\s*{name}\b", file.text))
    ]
    if len(files) > _MOST_FILES:
        return None
    for file in files:
        other = trees.of(file.name)
        if not other or re.search(rf"\b{name}\s+as\b", file.masked):
            return None
        found += [Use(node, other) for node in _imported_uses(name, other)]
    return found


def _imported_uses(name: str, tree: Tree) -> list[cst.CSTNode]:
    def may_be_imported(node: cst.Name) -> bool:
        bindings = tree.bindings(name, node)
        return not bindings or any(isinstance(b, ImportAssignment) for b in bindings)

    attributes = (n for n in tree.parents if isinstance(n, cst.Attribute) and n.attr.value == name)
    on_modules = (n for n in attributes if not m.matches(n.value, m.Name("self")))
    return [*filter(may_be_imported, tree.variables(name)), *on_modules]


def _only(bindings: list[BaseAssignment]) -> Assignment | None:
    return bindings[0] if len(bindings) == 1 and isinstance(bindings[0], Assignment) else None
