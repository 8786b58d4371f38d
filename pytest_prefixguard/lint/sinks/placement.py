"""A system message that comes after a conversation leaves its prefix alone."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from pytest_prefixguard.lint.sinks import requests, tools
from pytest_prefixguard.lint.sinks.sink import Sink
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.finder import CALLED
from pytest_prefixguard.lint.syntax.outline import Statement
from pytest_prefixguard.lint.syntax.trees import dotted, walk
from pytest_prefixguard.lint.taint import callers
from pytest_prefixguard.lint.taint.solver import At, Solver, fact

Items = list[tuple[cst.BaseExpression, bool]]

_STARTS = "init|reset|start|set|new|clear|create|system"
_STARTS_A_HISTORY = re.compile(f"{_STARTS}|build|prepare|prompt")
_SETS_UP = re.compile("init|set_?up")
_ADDS_AT_THE_END = re.compile(r"(\w+)\s*(?:\.append\s*\(|\.insert\s*\(\s*-1\b|\+=)")
_EMPTIES = re.compile(r"self\.[\w.]*(messages|history|memory)\w*(\s*=\s*\[\]|\.(clear|reset)\()")
_COPIES = re.compile(r"(?:list|tuple|(?:copy\.)?(?:deep)?copy)")
_NAMES_THE_PROMPT = re.compile(r"(?i)prompt|instruction|persona|sys(?:tem)?_")
_PLACES = re.compile(r"(?i)append|insert|extend|message|memory|history|context|set|send|chat")
_HAND_OVERS = 2  # how many variables and factories a message is followed through


def in_the_prefix(sinks: Iterable[Sink], message: cst.CSTNode, at: At) -> Iterator[Sink]:
    """The sinks of a system message, unless it only ever goes behind a history."""
    found = list(sinks)
    if found and not is_late(at.solver, at.statement, message):
        uses = _uses(at.solver, at.statement, message)
        notices = frozenset(use for use, node in uses if is_late(at.solver, use, node, 1))
        doubt = "this system message may go behind the history" * _is_only_handed_over(
            message, at, uses
        )
        yield from (sink._replace(notices=notices, doubt=sink.doubt or doubt) for sink in found)


def _is_only_handed_over(
    message: cst.CSTNode, at: At, uses: list[tuple[Statement, cst.CSTNode]]
) -> bool:
    """Whether a message is only handed to other code, and nothing calls it the prompt."""
    statement = at.statement
    if _NAMES_THE_PROMPT.search(f"{statement.scope.name} {statement.code}"):
        return False
    places = uses or [(statement, message)]
    return all(_is_handed_over(at.solver, use, node) for use, node in places)


def _is_handed_over(solver: Solver, statement: Statement, node: cst.CSTNode) -> bool:
    match requests.enclosing(solver.syntax.tree(statement), node):
        case [cst.Expr(), cst.Call(func), cst.Arg(), _]:
            return not _PLACES.search(dotted(func))
    return False


def is_late(
    solver: Solver, statement: Statement, node: cst.CSTNode, left: int = _HAND_OVERS
) -> bool:
    if node in _behind_a_history(solver, statement) or _joins_a_history(solver, statement):
        return True
    uses = _uses(solver, statement, node) if left else []
    return bool(uses) and all(is_late(solver, use, inner, left - 1) for use, inner in uses)


@fact
def _uses(
    solver: Solver, statement: Statement, node: cst.CSTNode
) -> list[tuple[Statement, cst.CSTNode]]:
    """Where a message goes that is returned, or given a name."""
    scope, tree = statement.scope, solver.syntax.tree(statement)
    value = getattr(tree, "value", None)
    if scope.keyword != "def" or node not in (value, getattr(value, "expression", None)):
        return []
    if isinstance(tree, cst.Return):
        return [(call.at.statement, call.node) for call in callers.few_callers(solver, scope)]
    named = re.match(r"(\w+)\s*[:=]", statement.code)
    later = [s for s in scope.mentions(named[1]) if s.start > statement.start] if named else []
    return [
        (use, part)
        for use in later
        if use.keyword not in ("if", "elif")  # a test takes it nowhere
        for part, _ in callers.nodes(At(solver, use))
        if named and isinstance(part, cst.Name) and part.value == named[1]
    ]


def items_of(node: cst.BaseExpression) -> Items:
    """The parts of `[a, *b] + c` in order, and whether each is a list rather than one item."""
    terms = []
    while isinstance(node, cst.BinaryOperation) and isinstance(node.operator, cst.Add):
        terms.append(node.right)
        node = node.left
    items = []
    for term in (node, *reversed(terms)):
        if isinstance(term, cst.List):
            items += [(e.value, isinstance(e, cst.StarredElement)) for e in term.elements]
        else:
            items.append((term, True))
    return items


def history_name(solver: Solver, node: cst.BaseExpression) -> str:
    """The name of the conversation that `node` is, or is a copy or a part of."""
    match node:
        case cst.Call(func, [only]) if _COPIES.fullmatch(dotted(func)):
            return history_name(solver, only.value)
        case cst.Call(cst.Attribute(holder, cst.Name("copy"))):
            return history_name(solver, holder)
        case cst.BooleanOperation(holder) | cst.Await(holder):
            return history_name(solver, holder)
        case cst.Subscript(holder, [cst.SubscriptElement(cst.Slice(upper=None))]):
            return history_name(solver, holder)
        case cst.Subscript(_, [cst.SubscriptElement(cst.Index(cst.SimpleString() as key))]):
            name = key.evaluated_value
        case cst.Call(func):  # a getter, but not what builds the start of a request
            name = dotted(func) if "history" in dotted(func).rpartition(".")[2] else ""
        case _:
            name = dotted(node)
    return name if is_history(solver, name) else ""


def is_history(solver: Solver, name: str) -> bool:
    return bool(solver.models.is_history(name)) and not solver.models.not_history(name)


@fact
def _behind_a_history(solver: Solver, statement: Statement) -> set[cst.CSTNode]:
    """The nodes that follow a history, in `[*history, item]` or `history + [item]`."""
    tree, late = solver.syntax.tree(statement), set[cst.CSTNode]()
    for node in walk(tree) if tree and re.search(r"[*+]", statement.code) else ():
        if isinstance(node, cst.List | cst.BinaryOperation):
            follows = False
            for item, is_list in items_of(node):
                late.update(walk(item) if follows else ())
                follows = follows or (is_list and bool(history_name(solver, item)))
    return late


@fact
def _joins_a_history(solver: Solver, statement: Statement) -> bool:
    """A notice that is added to a running history, or that a tool gives as its result."""
    scope, code = statement.scope, statement.code
    if scope.keyword != "def":
        return False
    is_running = not _STARTS_A_HISTORY.search(scope.name)
    if added := _ADDS_AT_THE_END.match(code):
        is_given = is_running and added[1] in scope.parameters and is_history(solver, added[1])
        return (is_given or has_turns(solver, added[1], statement)) and not _if_first(statement)
    if kept := re.match(r"(?!self\b)(\w+)\.\w*(?:messages|history)\.append\s*\(", code):
        is_kept = kept[1] in scope.parameters and not re.search(_STARTS, scope.name)
        return is_kept and not _if_first(statement)
    if re.match(r"(await\s+)?self\.([\w.]+\.)?_?(append|add)\w*\s*\(", code):
        return is_running and not _if_first(statement) and not _starts_afresh(statement)
    in_tool = tools.is_tool_function(scope) or "tools" in scope.file.path.parts[-2:]
    return is_running and in_tool and bool(re.match(r"(return|yield)\s+(\w+\s*\(|\{)", code))


def additions(solver: Solver, name: str, before: Statement) -> Iterator[tuple[Statement, Items]]:
    """What the statements ahead of `before` put into the list `name`, latest first."""
    for earlier in reversed(before.scope.mentions(name)):
        writes = re.match(rf"{name}\s*(\.append|\.extend|\+=|(?::[^=]*)?=)", earlier.code)
        if not writes or earlier.start >= before.start or _excludes(earlier, before):
            continue
        value = getattr(solver.syntax.tree(earlier), "value", None)
        if writes[1][0] == "." and isinstance(value, cst.Call) and value.args:
            value = value.args[0].value
        if value is not None:
            yield earlier, [(value, False)] if writes[1] == ".append" else items_of(value)
        if writes[1][0] in ":=" and earlier.parent in (before.scope, *before.ancestors()):
            return


def _excludes(earlier: Statement, later: Statement) -> bool:
    """Whether the two are in different branches of one condition."""
    around = {*later.ancestors()}
    return any(
        branch not in around and not around.isdisjoint(branch.clauses())
        for branch in earlier.ancestors()
        if branch.keyword in ("if", "elif")
    )


def has_turns(solver: Solver, name: str, statement: Statement) -> bool:
    """Whether the list `name` has taken in a history or a turn before `statement`."""
    return any(
        history_name(solver, item) if is_list else requests.message_parts(solver, item)[0] == "turn"
        for _, items in additions(solver, name, statement)
        for item, is_list in items
    )


def _starts_afresh(statement: Statement) -> bool:
    """It adds the system prompt itself, or the history is still empty or has just been emptied."""
    scope = statement.scope
    calls = scope.scope.uses(scope.name, CALLED) if scope.owner else []
    if any(_SETS_UP.search(call.statement.scope.name) for call in calls):
        return True
    is_the_prompt = re.search(r"(?i)sys(tem)?_prompt|instructions", statement.code)
    return bool(is_the_prompt or _EMPTIES.search(statement.preceding))


def _if_first(statement: Statement) -> bool:
    """`if not messages:` or `if not has_system:` starts the conversation."""
    headers = (header.text for header in statement.ancestors() if header.keyword in ("if", "elif"))
    return any(re.search(r"""\bnot\b|==\s*0|["']system["']|System""", text) for text in headers)
