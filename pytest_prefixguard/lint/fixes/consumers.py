"""What the code around a set or a listing does with it."""

import libcst as cst
from libcst import matchers as m

from pytest_prefixguard.lint.fixes.trees import Tree

TEXT = m.SimpleString(m.MatchRegex("(?s)[rRuU]?['\"].*")) | m.FormattedString()
ONE_ARGUMENT = [m.Arg(star="", keyword=None)]

_JOIN = m.Call(m.Attribute(TEXT, m.Name("join")), ONE_ARGUMENT)
_TESTS = (cst.Comparison, cst.ComparisonTarget, cst.If, cst.UnaryOperation)
_CHANGES_FILES = m.MatchRegex(
    r"unlink|remove\w*|rmdir|rmtree|rename|move|copy\w+|mkdir|makedirs|touch|write_\w+|chdir"
)
_NEEDS_LAZINESS = (
    m.Break()
    | m.Return()
    | m.Yield()
    | m.Call(m.Name(_CHANGES_FILES) | m.Attribute(attr=m.Name(_CHANGES_FILES)))
)


def is_joined(node: cst.CSTNode, tree: Tree) -> bool:
    """Whether it is the argument of `"...".join()`, which raises unless every item is text."""
    parent = tree.parents[node]
    return isinstance(parent, cst.Arg) and m.matches(tree.parents[parent], _JOIN)


def is_passed_to(builtins: str, node: cst.CSTNode, tree: Tree) -> bool:
    """Whether it is the first argument of one of these builtins, whose names are spaced apart."""
    match tree.parents.get(tree.parents[node]):
        case cst.Call(func=cst.Name(value=name), args=[cst.Arg(star="") as first, *_]):
            return first.value is node and name in builtins.split() and tree.is_builtin(name, node)
    return False


def loop_over(node: cst.CSTNode, tree: Tree) -> cst.For | cst.CompFor | None:
    loop = tree.parents[node]
    if isinstance(loop, cst.For | cst.CompFor) and loop.iter is node and not loop.asynchronous:
        return loop
    return None


def reads_all_at_once(loop: cst.For | cst.CompFor, tree: Tree) -> bool:
    """Whether a loop takes every item without pausing, and leaves the listed files alone."""
    if isinstance(loop, cst.For):
        return not m.findall(loop.body, _NEEDS_LAZINESS)
    whole = comprehension_of(loop, tree)
    is_drained = is_joined(whole, tree) or is_passed_to("list tuple dict sum", whole, tree)
    is_lazy = isinstance(whole, cst.GeneratorExp) and not is_drained
    return not is_lazy and not m.findall(whole, _NEEDS_LAZINESS)


def comprehension_of(loop: cst.CSTNode, tree: Tree) -> cst.CSTNode:
    return comprehension_of(tree.parents[loop], tree) if isinstance(loop, cst.CompFor) else loop


def only_reads(use: cst.CSTNode, tree: Tree) -> bool:
    """Whether this use can neither change a collection nor give it a second name."""
    parent = tree.parents[use]
    return (
        keeps_positions(use, tree)
        or is_joined(use, tree)
        or is_passed_to("len sorted set frozenset bool", use, tree)
        or isinstance(parent, (*_TESTS, cst.FormattedStringExpression, cst.BinaryOperation))
    )


def keeps_positions(use: cst.CSTNode, tree: Tree) -> bool:
    """Whether this use makes something whose n-th part belongs to the collection's n-th item."""
    return bool(loop_over(use, tree)) or is_passed_to("list tuple", use, tree)
