"""Tables of a database that are queried for a prompt, and added to during a conversation."""

from __future__ import annotations

import re

from pytest_prefixguard.lint.rules.pg006_live_state import conversation
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.finder import ANYHOW
from pytest_prefixguard.lint.syntax.trees import dotted, literal, walk
from pytest_prefixguard.lint.taint.solver import Solver, fact

_QUERIES = re.compile(r"\.(query|execute|exec|scalars|fetch|fetchall|fetch_all)\(\)|\.objects\.")
_SELECT = re.compile(r"(?is)\s*select\b.*?\bfrom\s+(\w+)")
_MANAGER = re.compile(r"(\w+)\.objects\.(?:filter|all|order_by|values)")
_ONE_ROW = re.compile(r"\.(first|one|one_or_none|get|scalar\w*(?<!s)|fetchone)\(\)$")
_NO_STATE = re.compile("(?i)message|history|chat|session|thread|agent|tool|config|file|document")
_MOST_FILES = 20


def reads_live_rows(solver: Solver, call: cst.Call) -> bool:
    """A single row is mostly a setting, such as the agent's own prompt."""
    name = dotted(call)
    if not _QUERIES.search(name) or _ONE_ROW.search(name):
        return False
    return any(_is_live(solver, table) for table in _tables(call))


def _tables(call: cst.Call) -> list[str]:
    found = _MANAGER.findall(dotted(call))
    for node in walk(call):
        if isinstance(node, cst.Call) and node.args:
            first = node.args[0].value
            if selected := _SELECT.match(literal(first) or ""):
                found.append(selected[1])
            elif dotted(node.func).rpartition(".")[2] in ("query", "select"):
                found += re.findall(r"^[A-Z]\w+", dotted(first))
    return found


@fact
def _is_live(solver: Solver, table: str) -> bool:
    plural = re.sub("y$", "ie", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", table)).removesuffix("s") + "s"
    if solver.models.is_state(plural):
        return True
    files = solver.project.words.having(table)
    if _NO_STATE.search(table) or len(files) > _MOST_FILES:
        return False
    adds = re.compile(rf"\b(?i:into|update)\s+{table}\b|\b{table}(\.objects\.\w*create)? *\(")
    return any(
        statement.keyword != "class"
        and adds.search(statement.text)
        and conversation.runs_in_conversation(solver, statement, 2)
        for file in files
        for statement, _ in file.module.uses(table, ANYHOW)
    )
