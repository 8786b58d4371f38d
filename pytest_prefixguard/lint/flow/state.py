"""Sources that are no call: counters, what tools write, and the order in which tasks finish."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import libcst as cst

from pytest_prefixguard.lint.flow import callers, sources, stores
from pytest_prefixguard.lint.flow import want as w
from pytest_prefixguard.lint.flow.engine import CONSTRUCTORS, At, Flow, fact
from pytest_prefixguard.lint.flow.hits import NOTHING, Hits, union
from pytest_prefixguard.lint.flow.stores import Store
from pytest_prefixguard.lint.flow.want import Want
from pytest_prefixguard.lint.index.outline import Scope, Statement
from pytest_prefixguard.lint.index.syntax import dotted, integer, walk

if TYPE_CHECKING:
    from pytest_prefixguard.lint.flow.variables import Variable

_MODEL_CALL = re.compile(r"\.(create|stream|converse|generate_content)\(|\bcompletion\(")
_SPAWNERS = frozenset("create_task ensure_future gather start_soon submit Thread".split())
_CALLS_UP_TO_A_TASK = 4


def changed(store: Store, variable: Variable, at: At, part: Want) -> Hits:
    """A counter, or a write by a tool: either changes as the conversation goes on."""
    if "PG006" not in part.codes or part.path:
        return NOTHING
    statement, scope = at.statement, at.statement.scope
    outlives = scope.keyword == "def" and scope.name not in CONSTRUCTORS
    outlives = outlives and (
        not variable.writers.local or (variable.name == "self" and bool(store.steps))
    )
    counts = store.kind in (stores.ADD, stores.COUNT) and integer(store.value) is not None
    counts = counts and w.EACH not in store.steps
    if statement.keyword == "for":
        counts = dotted(store.value) == "range()" if store.value else False
    if counts and ((outlives and not _numbers_lines(statement)) or _drives_requests(statement)):
        return sources.found("PG006", None, at, part)
    by_tool = outlives and scope.decorated("tool|function_tool|tool_plain|kernel_function")
    return sources.found("PG006", None, at, part) if by_tool else NOTHING


def _numbers_lines(statement: Statement) -> bool:
    """A counter that numbers the lines of one prompt is advanced in a loop."""
    return any(outer.keyword == "for" for outer in statement.ancestors())


def _drives_requests(statement: Statement) -> bool:
    loops = [statement] if statement.keyword == "for" else list(statement.ancestors())
    loop = next((s for s in loops if s.keyword in ("for", "while")), None)
    return bool(loop and _MODEL_CALL.search(statement.file.masked, loop.end, loop.stop))


def raced(variable: Variable, at: At, order: Want) -> Hits:
    """Concurrent tasks that each add to one shared collection fill it in the order they finish."""
    scope = at.statement.scope
    is_shared = not variable.writers.local or variable.name in scope.parameters
    if (
        "PG103" not in order.codes
        or order.head != w.ORDER
        or scope.keyword != "def"
        or not is_shared
    ):
        return NOTHING
    found = []
    for statement, node in _spawns(at.flow, scope):
        found.append(sources.found("PG103", node, At(at.flow, statement), order))
    return union(*found)


@fact
def _spawns(flow: Flow, scope: Scope) -> list[tuple[Statement, cst.CSTNode]]:
    """The places that start several tasks which lead to `scope`."""
    found, level, seen = [], [scope], {scope}
    for _ in range(_CALLS_UP_TO_A_TASK):
        sites = [site for function in level for site in callers.few_callers(flow, function)]
        found += [(c.at.statement, node) for c in sites for node in _spawning(c.node, c.at)]
        # Once a task has begun, only `await` and plain calls keep us inside it.
        level = [s for c in sites if (s := c.at.statement.scope).keyword == "def" and s not in seen]
        seen.update(level)
        if found:
            break
    return found


def _spawning(call: cst.CSTNode, at: At) -> Iterator[cst.CSTNode]:
    statement = at.statement
    code, tree = statement.code, at.flow.syntax.tree(statement)
    repeated = " for " in code or any(s.keyword == "for" for s in statement.ancestors())
    for node in walk(tree) if tree and any(word in code for word in _SPAWNERS) else ():
        name = dotted(node.func).rpartition(".")[2] if isinstance(node, cst.Call) else ""
        several = repeated or (name == "gather" and len(node.args) > 1)  # type: ignore[attr-defined]
        if name in _SPAWNERS and several and any(inner is call for inner in walk(node)):
            yield node
            return
    # `tasks = [connect(server) for server in servers]`, gathered further on
    scope_code = statement.file.masked[statement.end : statement.scope.stop]
    if repeated and "await" not in code and re.search(r"\bgather\(\s*\*", scope_code):
        is_collected = bool(re.match(r"\w+(\.append\(|[^=(]*=\s*[\[(])", code))
        yield from [call] if is_collected else []
