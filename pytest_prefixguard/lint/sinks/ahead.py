"""A message of any role that stands ahead of the history: `[context, *history]`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pytest_prefixguard.lint.sinks import placement, requests
from pytest_prefixguard.lint.sinks.sink import Found, Shape, Sink, Trigger
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import Statement
from pytest_prefixguard.lint.syntax.trees import dotted, integer
from pytest_prefixguard.lint.syntax.vocabulary import Vocabulary
from pytest_prefixguard.lint.taint import call_graph, callers, stores
from pytest_prefixguard.lint.taint.answers import Defined
from pytest_prefixguard.lint.taint.solver import At

_ENDS_A_LIST = re.compile(r"""["']?\s*[\])\[,+:#\n]|\s+or\b|\.copy|\(\)|$""")
_JOINED = re.compile(r"""(?:,\s*\*|\+=?|\.extend\s*\(|\sin)\s*(?:list\(|\()?[\w.]*(?:\[["'])?$""")
_AT_THE_FRONT = re.compile(r"\s*\(\s*[012]\s*,")
_APPENDS = re.compile(r"(\w+)\.append\s*\(")
_MAY_MAKE_A_TURN = re.compile(
    rb"""[uUhH](?i:ser|uman)(?i:(?<=["'.]user)|(?<=["'.]human)|_?message)"""
)
_TURN_FACTORY = re.compile(
    r"(?i)(?:^|\.)_?(?:from_|make_|create_)?(?:user|human)(?:_message|_msg)?$"
)
_COMPACTS = re.compile("(?i)summar|compact|compress|condens")
_OF_THIS_TURN = re.compile(r"(?i)(?:\b|_)(?:new|tool|response|reply|result|extra|pending|output)_")


class MessageAheadOfHistory(Shape):
    nodes = (cst.List, cst.BinaryOperation, cst.Expr, cst.AugAssign, cst.For)

    def triggers(self, vocabulary: Vocabulary) -> Iterator[Trigger]:
        parts = {name.strip("*").lower() for name in self.models.history_names}
        for word in sorted({word for part in parts for word in vocabulary.containing(part)}):
            if self._is_earlier(word):
                yield Trigger(word, "prompt", _ENDS_A_LIST, _joining, file_has=_MAY_MAKE_A_TURN)
        yield Trigger("insert", "prompt", _AT_THE_FRONT, self._inserting, (".",), _MAY_MAKE_A_TURN)

    def _inserting(self, found: Found) -> Iterator[Statement]:
        statement = found.file.module.at(found.start)
        if self._is_earlier(statement.code.partition(".insert")[0]):
            yield statement

    def _is_earlier(self, name: str) -> bool:
        return placement.is_history(self.solver, name) and not _OF_THIS_TURN.search(name)

    def match(self, node: cst.CSTNode, at: At) -> Iterator[Sink]:
        for item, where in self._ahead(node, at):
            for content, written in self._contents(item, where):
                made = written.statement
                is_summary = _COMPACTS.search(
                    f"{made.file.path.name} {made.scope.name} {made.text}"
                )
                doubt = "a summary changes only when the history is compacted" if is_summary else ""
                label = "a message ahead of the history"
                yield Sink("prompt", content, written, label, doubt=doubt, is_turn=True)

    def _ahead(self, node: cst.CSTNode, at: At) -> Iterator[tuple[cst.BaseExpression, At]]:
        """The items that `node` puts ahead of a history."""
        match node:
            case cst.List() | cst.BinaryOperation():
                items = placement.items_of(node)
                for item, is_list in items[: self._start_of_history(items)]:
                    yield from self._held(dotted(item), at) if is_list else [(item, at)]
            case cst.Expr(cst.Call(cst.Attribute(holder, cst.Name("insert")), [index, item])):
                if integer(index.value) in (0, 1, 2) and self._is_history(holder):
                    yield item.value, at
            case cst.Expr(cst.Call(cst.Attribute(holder, cst.Name("extend")), [cst.Arg(added)])):
                yield from self._held(dotted(holder), at) if self._is_history(added) else ()
            case cst.AugAssign(holder, _, added) if self._is_history(added):
                yield from self._held(dotted(holder), at)
            case cst.For(iter=added) if self._is_history(added):
                for name in _filled_by(at.statement):
                    yield from self._held(name, at)

    def _is_history(self, node: cst.BaseExpression) -> bool:
        return self._is_earlier(placement.history_name(self.solver, node))

    def _start_of_history(self, items: placement.Items) -> int:
        found = (n for n, (item, is_list) in enumerate(items) if is_list and self._is_history(item))
        return next(found, 0)

    def _held(self, name: str, at: At) -> list[tuple[cst.BaseExpression, At]]:
        """The items of the local list `name`, unless it has a history already."""
        if not name.isidentifier():
            return []
        held = []
        for statement, items in placement.additions(self.solver, name, at.statement):
            loops = [outer for outer in statement.ancestors() if outer.keyword in ("for", "while")]
            if any(is_list and self._is_history(item) for item, is_list in items):
                return []
            if all(loop in at.statement.ancestors() for loop in loops):
                held += [(item, at.moved(statement)) for item, is_list in items if not is_list]
        return held

    def _contents(
        self, node: cst.BaseExpression | None, at: At, left: int = 2
    ) -> Iterator[tuple[cst.BaseExpression, At]]:
        """The content of a message, which may be made in a variable or a function."""
        if node is None:
            return
        role, contents = requests.message_parts(self.solver, node)
        if role:  # a system message is a sink wherever it is made, unless it follows a turn
            if role == "turn" or placement.is_late(self.solver, at.statement, node):
                yield from ((content, at) for content in contents)
        elif isinstance(node, cst.Call) and _TURN_FACTORY.search(dotted(node.func)):
            yield from ((arg.value, at) for arg in node.args[:1])
        elif left:
            for value, where in self._made(node, at):
                yield from self._contents(value, where, left - 1)

    def _made(
        self, node: cst.BaseExpression, at: At
    ) -> Iterator[tuple[cst.BaseExpression | None, At]]:
        if isinstance(node, cst.Name):
            for earlier in at.statement.scope.mentions(node.value):
                if earlier.start < at.statement.start and not earlier.keyword:
                    for store in stores.stores_of(self.solver, earlier).get(node.value, ()):
                        if store.kind == stores.ASSIGN and not store.steps:
                            yield store.value, at.moved(earlier)
        elif isinstance(node, cst.Call):
            for callee in call_graph.callees(call_graph.call_of(node, at)):
                # With other callers, what they pass would be taken to come here too.
                if isinstance(callee, Defined) and (
                    len(callers.few_callers(self.solver, callee.scope)) == 1
                ):
                    for returning in callee.scope.mentions("return"):
                        tree = self.solver.syntax.tree(returning)
                        yield getattr(tree, "value", None), At(self.solver, returning)


def _joining(found: Found) -> Iterator[Statement]:
    """The statement, if it adds this history to something."""
    file = found.file
    if not _JOINED.search(file.text, max(found.start - 80, 0), found.start):
        return
    statement = file.module.at(found.start)
    if statement.keyword == "for":
        ahead = file.masked[statement.scope.end : statement.start]
        filled = (
            rf"\b{name}(\.append|\b[^=\n]*=\s*\[\s*[^\s\]])" for name in _filled_by(statement)
        )
        if any(re.search(pattern, ahead) for pattern in filled):
            yield statement
    elif found.start < statement.end and re.search(r"[*+]|\.extend", statement.code):
        yield statement


def _filled_by(loop: Statement) -> list[str]:
    return sorted(set(_APPENDS.findall(loop.file.masked, loop.end, loop.stop)))
