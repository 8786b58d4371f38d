"""Whether a cut lasts, and is made too seldom to matter."""

from __future__ import annotations

import re

from pytest_prefixguard.lint.rules.history import evidence, guards, room
from pytest_prefixguard.lint.rules.history.values import (
    Value,
    called,
    definitions,
    names_in,
    origins,
    path_of,
    slice_of,
    targets_of,
    tree_of,
    writes,
)
from pytest_prefixguard.lint.rules.pg201_sliding_window.cuts import Cut
from pytest_prefixguard.lint.sinks.shapes import Sink
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.trees import integer


def is_stored(cut: Cut) -> bool:
    """Whether the cut lasts beyond this request."""
    roots = [
        part for part in cut.items.parts() if path_of(part.node) == path_of(cut.items.node)[:1]
    ]
    if cut.form == "in place" or len(path_of(cut.items.node)) > 1:
        if any(_is_copy(each) for root in roots for each in definitions(root)):
            return cut.form == "in place" and _lasts(cut, path_of(cut.items.node)[0])
        if cut.form == "in place":
            return True
    solver, statement = cut.place.solver, cut.place.statement
    own = {path for part in origins(cut.items) if (path := path_of(part.node))}
    holders = set(path_of(cut.kept.node)[:1]) if cut.form == "variable" else set()
    later = [s for s in statement.scope.descendants() if s.start >= statement.start]
    for each in later if statement.scope.keyword == "def" else [statement]:
        if each is statement or (not each.keyword and holders & set(re.findall(r"\w+", each.code))):
            for target in targets_of(tree_of(solver, each).node) if not each.keyword else ():
                path = path_of(target.value if slice_of(target) else target)  # type: ignore[attr-defined]
                if path in own and (len(path) > 1 or slice_of(target) or _lasts(cut, path[0])):
                    return True
                if isinstance(target, cst.Name | cst.Tuple):
                    holders |= names_in(target)
    return False


def _lasts(cut: Cut, name: str) -> bool:
    """Whether a variable lives from one turn to the next."""
    statement = cut.place.statement
    is_global = any(s.keyword == "global" for s in statement.scope.mentions(name))
    loops = (evidence.text_of(loop) for loop in guards.loops_around(statement))
    in_main_loop = any(re.search(rf"\b{name}\s*(\.\s*(append|extend)|\+=)", loop) for loop in loops)
    return is_global or in_main_loop or statement.scope.keyword != "def"


def _is_copy(value: Value) -> bool:
    node = value.node
    is_new = isinstance(node, cst.List | cst.ListComp | cst.BinaryOperation) or slice_of(node)
    return bool(is_new) or called(node) in ("list", "copy", "deepcopy", "model_copy")


def _is_returned(cut: Cut) -> bool:
    statement = cut.place.statement
    if statement.keyword == "return":
        return True
    tree = tree_of(cut.place.solver, statement).node
    holders = targets_of(tree) if cut.form == "value" else [cut.kept.node]
    names = [path[0] for path in map(path_of, holders) if len(path) == 1]
    return any(s.keyword == "return" for name in names for s in statement.scope.mentions(name))


def is_rare(cut: Cut) -> bool:
    solver, statement = cut.place.solver, cut.place.statement
    if room.follows_an_error(solver, statement):
        return True
    if cut.target is None:
        return False
    parameters = statement.scope.parameters.keys() - {"self"}
    is_given = any(
        path_of(part.node)[:1] in [(p,) for p in parameters] for part in origins(cut.items)
    )
    is_rebound = path_of(cut.items.node) in map(
        path_of, targets_of(tree_of(solver, statement).node)
    )
    is_rebound &= not any(map(_is_copy, definitions(cut.items)))
    may_last = is_stored(cut) or is_rebound or (is_given and _is_returned(cut))
    return may_last and room.waits(solver, statement, cut.target)


def may_be_rare(cut: Cut, sink: Sink) -> str:
    solver, statement = cut.place.solver, cut.place.statement
    scope, takes_the_head = statement.scope, _takes_the_head(cut)
    is_argument = isinstance(Value(sink.value, solver, sink.at.statement).parent, cst.Arg)
    is_sent_here = is_argument and sink.at.statement.scope is scope
    is_kept = is_stored(cut) or (_is_returned(cut) and not is_sent_here)
    if (is_kept or takes_the_head) and room.may_be_compaction(solver, statement):
        return "it may be part of a compaction"
    if cut.target and cut.bound and not _is_budget(cut.target):
        if takes_the_head and room.speaks_of_compaction(
            scope.file.masked[scope.start : scope.stop]
        ):
            return "it may be part of a compaction"
        if _is_an_attempt(cut.target):
            return "the size may be that of one attempt among several"
    return ""


def _is_budget(target: Value) -> bool:
    return target.statement.keyword in ("if", "while") and bool(
        guards.loops_around(target.statement)
    )


def _takes_the_head(cut: Cut) -> bool:
    """Whether the function also takes the part that is dropped, as one does to summarise it."""
    path, scope = path_of(cut.items.node), cut.place.statement.scope
    statements = scope.mentions(path[-1]) if cut.bound and path and path[-1].isidentifier() else []
    trees = (tree_of(cut.place.solver, s) for s in statements if ":" in s.code)
    for part in (part for tree in trees for part in tree.parts() if part != cut.place):
        node, head = part.node, slice_of(part.node)
        is_same_list = isinstance(node, cst.Subscript) and path_of(node.value) == path
        if is_same_list and head and head.upper and integer(head.upper) not in range(-1, 4):
            return True
    return False


def _is_an_attempt(size: Value) -> bool:
    """Whether the size comes from the variable of a loop."""
    return any(
        write.statement.keyword == "for"
        for part in origins(size)
        if isinstance(part.node, cst.Name)
        for write in writes(size.solver, part.statement.scope, part.node.value)
    )
