"""Proof that an expression is a `pathlib.Path`.

Other libraries' paths have the same methods, but may be asynchronous or have no order.
"""

import libcst as cst

from pytest_prefixguard.lint.fixes import names
from pytest_prefixguard.lint.fixes.trees import Tree, Trees

_CLASSES = ("pathlib.Path", "pathlib.PosixPath", "pathlib.WindowsPath")
_GIVE_A_PATH = "absolute cwd expanduser home joinpath resolve with_name with_suffix".split()
_DEEPEST = 20


def is_pathlib_path(node: cst.CSTNode | None, tree: Tree, trees: Trees, depth: int = 0) -> bool:
    def is_path(inner: cst.CSTNode | None, home: Tree = tree) -> bool:
        return is_pathlib_path(inner, home, trees, depth + 1)

    if node is None or depth > _DEEPEST:
        return False
    match node:
        case cst.Call() if tree.imported_as(node.func) in _CLASSES:
            return True
        case cst.Call(func=cst.Attribute() as method) if method.attr.value in _GIVE_A_PATH:
            return tree.imported_as(method.value) in _CLASSES or is_path(method.value)
        case cst.BinaryOperation(operator=cst.Divide()):
            return is_path(node.left)
        case cst.Attribute(attr=cst.Name(value="parent")):
            return is_path(node.value)
        case cst.Subscript(value=cst.Attribute(attr=cst.Name(value="parents")) as parents):
            return is_path(parents.value)
    if not (defined := names.definition(node, tree, trees)):
        return is_path(names.attribute_value(node, tree, trees))
    target, home = defined[0].node, defined[1]
    if isinstance(target, cst.Param) and target.annotation:
        return home.imported_as(target.annotation.annotation) in _CLASSES
    return is_path(names.assigned_value(target, home), home)
