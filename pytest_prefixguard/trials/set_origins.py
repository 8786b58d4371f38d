"""From the line that iterated a set to the line that made it."""

import ast
import linecache

from pytest_prefixguard.mutations.reads import Place

_SET_MAKERS = {"set", "frozenset", "union", "intersection", "difference", "symmetric_difference"}


def where_set_is_made(iterated: Place) -> Place | None:
    """The nearest assignment of a set to a name that the line uses, unless the line makes one."""
    try:
        module = ast.parse("".join(linecache.getlines(iterated.path)))
    except (SyntaxError, ValueError):
        return None
    on_line = [node for node in ast.walk(module) if getattr(node, "lineno", 0) == iterated.line]
    if any(map(_makes_set, on_line)):
        return None
    names = set(filter(None, map(_name_of, on_line)))
    assignments = [
        Place(iterated.path, node.lineno, getattr(scope, "name", "<module>"))
        for scope in ast.walk(module)
        if isinstance(scope, ast.Module | ast.FunctionDef | ast.AsyncFunctionDef)
        for node in ast.walk(scope)
        if isinstance(node, ast.Assign | ast.AnnAssign) and _assigns_set(node, names)
    ]
    # Of the scopes around one assignment, the innermost was listed last.
    return min(
        reversed(assignments),
        key=lambda place: (place.line > iterated.line, abs(iterated.line - place.line)),
        default=None,
    )


def _assigns_set(node: ast.Assign | ast.AnnAssign, names: set[str]) -> bool:
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    is_named = any(_name_of(target) in names for target in targets)
    return is_named and node.value is not None and any(map(_makes_set, ast.walk(node.value)))


def _makes_set(node: ast.AST) -> bool:
    is_call = isinstance(node, ast.Call) and _name_of(node.func) in _SET_MAKERS
    return is_call or isinstance(node, ast.Set | ast.SetComp)


def _name_of(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else getattr(node, "attr", "")
