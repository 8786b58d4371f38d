"""Sort a set or a listing where it enters the prefix, if that can neither raise nor do more."""

from collections.abc import Iterator

import libcst as cst
from libcst import matchers as m

from pytest_prefixguard.lint.findings import Finding
from pytest_prefixguard.lint.fixes.trees import Edit, Tree, Trees
from pytest_prefixguard.lint.fixes.unordered import LISTS, Prover

_PLAIN = m.Arg(star="", keyword=None)
_JOIN = m.Call(m.Attribute(m.SimpleString(), m.Name("join")), [_PLAIN])
_LIST = m.Call(m.Name("list"), [_PLAIN])


def edits(finding: Finding, trees: Trees) -> Iterator[Edit]:
    """At most one, at the first place on the finding's way where it is safe."""
    prover = Prover(trees, finding.source)
    for place in (finding.source, *finding.trace, finding.sink):
        if tree := trees.of(place.path):
            for node in tree.statement_at(place):
                if (edit := _edit(node, tree, prover)) and tree.is_builtin("sorted", node):
                    yield edit
                    return


def _edit(node: cst.CSTNode, tree: Tree, prover: Prover) -> Edit | None:
    parent = tree.parents.get(node)
    if isinstance(node, cst.Call) and m.matches(node, _LIST):
        found = prover.of(node, tree)
        if found and found.sortable:
            return Edit(tree, node.func, lambda _: cst.Name("sorted"))
    if not isinstance(node, cst.BaseExpression):
        return None
    # What is joined is all text, or the join would raise as well.
    is_joined = isinstance(parent, cst.Arg) and m.matches(tree.parents[parent], _JOIN)
    is_looped = isinstance(parent, cst.For | cst.CompFor) and parent.iter is node
    may_list = tree.file.has_word("listdir") or tree.file.has_word("glob")
    is_list = may_list and isinstance(node, cst.Call) and tree.imported_as(node.func) in LISTS
    found = prover.of(node, tree) if is_joined or is_looped or is_list else None
    if not found or not (is_joined or found.sortable):
        return None
    if isinstance(node, cst.ListComp | cst.GeneratorExp):
        inner = prover.of(node.for_in.iter, tree)
        if inner and inner.sortable:  # the loop itself is sorted instead
            return None
    return Edit(tree, node, _sorted)


def _sorted(node: cst.BaseExpression) -> cst.Call:
    return cst.Call(cst.Name("sorted"), [cst.Arg(node)])
