"""The statements that replace, shorten or leave out what a message says."""

from __future__ import annotations

import re

from pytest_prefixguard.lint.rules.history import evidence, guards
from pytest_prefixguard.lint.rules.history.listed import keywords_of
from pytest_prefixguard.lint.rules.history.values import (
    ANY_KEY,
    Value,
    called,
    definitions,
    names_in,
    path_of,
    receiver,
    slice_of,
    targets_of,
    tree_of,
)
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import Statement
from pytest_prefixguard.lint.syntax.trees import literal

_CONTENT = frozenset("content output text parts result images image image_url observation".split())
BULKY = re.compile(
    r"""(?i)["']tool["']|tool_?(?:result|message|return|output|response)|function_call_output"""
    r"|\.tool\b|image|screenshot|observation"
)
_SETS_THE_NEWEST = re.compile(r"[\w.]*(?:messages|history)\s*\[\s*-\s*1\s*\]")
_COPIED = re.compile(r"\.\s*append\s*\(\s*(\w+)\s*\)")
# Text that an edit cannot do without.
_MAY_EDIT = re.compile(
    r"""^(?:del|continue)\b|^[\w.\[\]"' +-]*(?:\]|\.\s*\w+)\s*=(?!=)|\.\s*(?:remove|pop)\s*\("""
    r"""|content["']?\s*[:=]|enumerate|\]\s*\+|\.\s*append\s*\(\s*[\w. ]+\("""
    r"""|^(\w+)\s*=\s*[\w. ]+\(\s*\1\b"""
)


def may_edit(statement: Statement) -> bool:
    return bool(_MAY_EDIT.search(statement.text))


def edit_in(tree: Value) -> Value | None:
    """The part of a statement that replaces, shortens or removes what a message says."""
    if "cache_control" in tree.statement.text or "cachePoint" in tree.statement.text:
        return None
    if _SETS_THE_NEWEST.match(tree.statement.code):
        return None
    if _is_passed_through_a_helper(tree):
        return tree
    match tree.node:
        case cst.Del(target=cst.Subscript() as deleted):
            return tree.to(deleted) if _CONTENT.intersection(path_of(deleted)) else None
        case cst.Expr(value=cst.Call() as call) if called(call) in ("remove", "pop"):
            keys = [*path_of(receiver(call)), *(literal(arg.value) for arg in call.args)]
            return tree.to(call) if _CONTENT.intersection(keys) else None
        case cst.Assign(value=value):
            target = targets_of(tree.node)[0]
            path = path_of(target)
            if len(path) > 1 and (path[-1] in _CONTENT or path[-1].endswith("_images")):
                return None if _only_adds(tree.to(value), path) else tree.to(target)
            if len(path) > 1 and path[-1] == ANY_KEY and _is_replacement(tree.to(value)):
                return tree.to(target)
        case cst.Continue():
            return tree if _skips_an_item(tree) else None
    if isinstance(tree.node, cst.Expr) and called(tree.node.value) not in guards.ADDS:
        return None
    return next((p for p in tree.parts() if _is_shortened_copy(p) or _rebuilds(p)), None)


def _skips_an_item(jump: Value) -> bool:
    """Whether a loop that copies a list leaves an item out, for its kind."""
    check, loops = jump.statement.parent, guards.loops_around(jump.statement)
    if check.keyword != "if" or not loops or "append" in evidence.text_of(check):
        return False
    kinds = " ".join(s.text for s in (check, check.parent) if s.keyword == "if")
    items = (
        names_in(targets_of(tree_of(jump.solver, loops[0]).node)[0])
        if loops[0].keyword == "for"
        else set()
    )
    copied = _COPIED.findall(check.file.masked, check.stop, loops[0].stop)
    return bool(BULKY.search(kinds)) and not items.isdisjoint(copied)


def _rebuilds(value: Value) -> bool:
    """A comprehension that keeps some messages as they are, and changes or drops the others."""
    node = value.node
    if isinstance(node, cst.ListComp) and isinstance(value.parent, cst.BinaryOperation):
        others = {type(value.parent.left), type(value.parent.right)} - {cst.ListComp}
        return isinstance(node.elt, cst.Call) and bool(others & {cst.Name, cst.Subscript})
    if not isinstance(node, cst.ListComp) or called(node.for_in.iter) != "enumerate":
        return False
    if not isinstance(node.for_in.target, cst.Tuple):
        return False
    item = path_of(node.for_in.target.elements[-1].value)
    if isinstance(node.elt, cst.IfExp):
        return item in (path_of(node.elt.body), path_of(node.elt.orelse))
    is_by_set = re.search(r"\bnot\s+in\b", value.statement.code)
    return path_of(node.elt) == item and bool(is_by_set)


def _is_replacement(value: Value) -> bool:
    """Whether an item of a list is replaced by a stand-in."""
    for each in (value, *definitions(value)):
        keys = {
            literal(part.node.key)
            for part in each.parts()
            if isinstance(part.node, cst.DictElement)
        }
        keys |= {*keywords_of(each.node)}
        is_constant = any(name.isupper() for name in names_in(each.node))
        if keys & _CONTENT or (
            is_constant and called(each.node) in ("", "dict", "copy", "deepcopy")
        ):
            return True
    return False


def _is_passed_through_a_helper(tree: Value) -> bool:
    """`kept.append(shorten(item))` or `item = shorten(item)`, where others are kept as they are."""
    statement, loops = tree.statement, guards.loops_around(tree.statement)
    if not loops or statement.parent.keyword not in ("if", "elif", "else"):
        return False
    match tree.node:
        case cst.Expr(value=cst.Call(args=[cst.Arg(value=cst.Call(args=[first, *_]))]) as call):
            is_kept = called(call) == "append"
        case cst.Assign(value=cst.Call(args=[first, *_])):
            target = targets_of(tree.node)[0]
            if isinstance(target, cst.Subscript) and path_of(target)[-1:] == (ANY_KEY,):
                given = tree.to(first.value)
                return path_of(target) in (path_of(p.node) for p in (given, *definitions(given)))
            is_kept = path_of(target) == path_of(first.value)
        case _:
            return False
    copied = _COPIED.findall(statement.file.masked, loops[0].end, loops[0].stop)
    return is_kept and path_of(first.value) in [(name,) for name in copied]


def _is_shortened_copy(value: Value) -> bool:
    """`{**message, "content": "[dropped]"}`, and the like."""
    match value.node:
        case cst.DictElement(key=key, value=content) if literal(key) == "content":
            pass
        case cst.Arg(keyword=cst.Name(value="content"), value=content):
            pass
        case _:
            return False
    is_copy = re.search(
        r"\*\*|copy|replace|tool_call_id|tool_use_id|[\"']tool[\"']", value.statement.text
    )
    return bool(is_copy) and _loses_text(value.to(content))


def _loses_text(content: Value) -> bool:
    for each in (content, *definitions(content)):
        node = each.node
        if isinstance(node, cst.BaseString) or "".join(path_of(node)[-1:]).isupper():
            return True
        if any(slice_of(part.node) for part in each.parts()):
            return True
    return "placeholder" in "".join(path_of(content.node)).lower()


def _only_adds(content: Value, old: tuple[str, ...]) -> bool:
    """Whether the new content is the old one, whole, with more around it."""
    return isinstance(content.node, cst.List | cst.BinaryOperation | cst.FormattedString) and any(
        path_of(part.node) == old
        and not slice_of(part.parent)
        and not isinstance(part.parent, cst.Arg)
        for part in content.parts()
    )
