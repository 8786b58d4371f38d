"""A system message that comes after a conversation leaves its prefix alone."""

from __future__ import annotations

import re

import libcst as cst

from pytest_prefixguard.lint.syntax.outline import Statement
from pytest_prefixguard.lint.syntax.trees import dotted

_HISTORY = re.compile(
    r"(?i)(?!.*(system|sys_|prefix|initial|instruct|example|shot|base|prompt|header|pre_|\(\)))"
    r".*(histor|messages|conversation)"
)
_STARTS = "init|reset|start|set|new|clear|create|system"
_STARTS_A_HISTORY = re.compile(f"{_STARTS}|build|prepare|prompt")
_ADDS_AT_THE_END = re.compile(r"(\w+)(?:\.append\(|\.insert\(\s*-1\b| \+= )")
_EMPTIES = re.compile(r"self\.[\w.]*(messages|history|memory)\w*( = \[\]|\.(clear|reset)\()")
_TAKES_IN = (
    r"{}(?:\.extend\(| \+= |(?::[^=]*)? = (?:list\(|(?:copy\.)?deepcopy\()?)"
    r"([\w.]+?)(?:\.copy\(\)|\[:\])?\)?"
)


def after_history(node: cst.List | cst.BinaryOperation) -> list[cst.CSTNode]:
    """The items that follow a history, in `[*history, item]` or `history + [item]`."""
    if isinstance(node, cst.BinaryOperation):
        if not isinstance(node.right, cst.List):
            return []
        terms, left = [], node.left
        while isinstance(left, cst.BinaryOperation):
            terms.append(left.right)
            left = left.left
        follows = any(_HISTORY.match(dotted(term)) for term in (left, *terms))
        return [item.value for item in node.right.elements] if follows else []
    for index, element in enumerate(node.elements):
        name = dotted(element.value)
        is_history = re.search("history|messages", name) if index else _HISTORY.match(name)
        if isinstance(element, cst.StarredElement) and is_history:
            return [later.value for later in node.elements[index + 1 :]]
    return []


def joins_a_running_history(statement: Statement) -> bool:
    """A notice that is added to stored history, or that a tool gives as its result."""
    scope = statement.scope
    if scope.keyword != "def":
        return False
    is_running = not _STARTS_A_HISTORY.search(scope.name)
    if added := _ADDS_AT_THE_END.match(statement.code):
        is_given = is_running and added[1] in scope.parameters and _HISTORY.match(added[1])
        return bool(is_given or _took_in_history(added[1], statement)) and not _if_first(statement)
    if kept := re.match(r"(?!self\b)(\w+)\.\w*(?:messages|history)\.append\(", statement.code):
        is_kept = kept[1] in scope.parameters and not re.search(_STARTS, scope.name)
        return is_kept and not _if_first(statement)
    if re.match(r"(await )?self\.([\w.]+\.)?_?(append|add)\w*\(", statement.code):
        return is_running and not _if_first(statement) and not _starts_afresh(statement)
    is_result = (
        re.match(r"(return|yield) \w+\(", statement.code) and "tools" in scope.file.path.parts[-2:]
    )
    return is_running and bool(is_result)


def _took_in_history(name: str, statement: Statement) -> bool:
    around = {statement.scope, *statement.ancestors()}
    for earlier in statement.scope.mentions(name):
        if earlier.start < statement.start and earlier.parent in around:
            taken = re.fullmatch(_TAKES_IN.format(name), earlier.code)
            if taken and _HISTORY.match(taken[1]):
                return True
    return False


def _starts_afresh(statement: Statement) -> bool:
    """It adds the system prompt itself, or the history has just been emptied."""
    is_the_prompt = re.search(r"(?i)sys(tem)?_prompt|instructions", statement.code)
    return bool(is_the_prompt or _EMPTIES.search(statement.preceding))


def _if_first(statement: Statement) -> bool:
    """`if not messages:` or `if not has_system:` starts the conversation."""
    headers = (header.text for header in statement.ancestors() if header.keyword in ("if", "elif"))
    return any(re.search(r"""\bnot\b|== 0|["']system["']|System""", header) for header in headers)
