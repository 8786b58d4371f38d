"""Sort a set or a listing where it enters the prefix, if that can neither raise nor do more."""

from collections.abc import Iterator

import libcst as cst
from libcst import matchers as m

from pytest_prefixguard.lint.fixes import consumers
from pytest_prefixguard.lint.fixes.trees import Edit, Tree, Trees
from pytest_prefixguard.lint.fixes.unordered import LISTS, Prover
from pytest_prefixguard.lint.report.findings import Finding

_LIST = m.Call(m.Name("list"), consumers.ONE_ARGUMENT)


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
    if not isinstance(node, cst.BaseExpression):
        return None
    if isinstance(node, cst.ListComp | cst.GeneratorExp) and _sorted_loop(
        node.for_in.iter, tree, prover
    ):
        return None  # its own loop is sorted instead
    if isinstance(node, cst.Call) and m.matches(node, _LIST):
        found = prover.of(node, tree)
        if found and found.sortable and not found.may_be_paired:
            return Edit(tree, node.func, lambda name: name.with_changes(value="sorted"))
    if consumers.is_joined(node, tree):
        found = prover.of(node, tree)
        if found and (found.is_set or not found.may_be_paired):
            return Edit(tree, node, _sorted)
    may_list = tree.file.has_word("listdir") or tree.file.has_word("glob")
    is_list = may_list and isinstance(node, cst.Call) and tree.imported_as(node.func) in LISTS
    if is_list and prover.of(node, tree):  # it is a list before and after, whatever uses it
        return Edit(tree, node, _sorted)
    return _sorted_loop(node, tree, prover)


def _sorted_loop(items: cst.BaseExpression, tree: Tree, prover: Prover) -> Edit | None:
    loop = consumers.loop_over(items, tree)
    found = prover.of(items, tree) if loop else None
    if not loop or not found or not found.sortable or found.runs_code:
        return None
    if found.is_lazy and not consumers.reads_all_at_once(loop, tree):
        return None
    if found.may_be_paired and not (
        isinstance(loop, cst.CompFor)
        and consumers.is_joined(consumers.comprehension_of(loop, tree), tree)
    ):
        return None
    return Edit(tree, loop, _over_sorted_items)


def _over_sorted_items(loop: cst.For | cst.CompFor) -> cst.CSTNode:
    gap = cst.SimpleWhitespace(" ") if loop.whitespace_after_in.empty else loop.whitespace_after_in
    return loop.with_changes(iter=_sorted(loop.iter), whitespace_after_in=gap)


def _sorted(node: cst.BaseExpression) -> cst.Call:
    """Brackets stay outside, because they may be all that parts it from a keyword."""
    if isinstance(node, cst.GeneratorExp):
        return cst.Call(cst.Name("sorted"), [cst.Arg(node)])
    bare = cst.Arg(node.with_changes(lpar=(), rpar=()))
    return cst.Call(cst.Name("sorted"), [bare], lpar=node.lpar, rpar=node.rpar)
