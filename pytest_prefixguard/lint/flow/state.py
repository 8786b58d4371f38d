"""Sources that are no call: counters, what tools write, and the order in which tasks finish."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import libcst as cst

from pytest_prefixguard.lint.flow import callers, effects, sources, stores
from pytest_prefixguard.lint.flow import want as w
from pytest_prefixguard.lint.flow.engine import CONSTRUCTORS, At, Flow, fact, question
from pytest_prefixguard.lint.flow.hits import NOTHING, Hits, union
from pytest_prefixguard.lint.flow.stores import Store
from pytest_prefixguard.lint.flow.want import Want
from pytest_prefixguard.lint.index.finder import ANYHOW
from pytest_prefixguard.lint.index.outline import Scope, Statement
from pytest_prefixguard.lint.index.syntax import dotted, integer, walk

if TYPE_CHECKING:
    from pytest_prefixguard.lint.flow.variables import Variable

_MODEL_CALL = re.compile(r"\.(create|stream|converse|generate_content)\(|\bcompletion\(")
_SPAWNERS = frozenset("create_task ensure_future gather start_soon submit Thread".split())
_SETS_UP = re.compile("connect|mcp|server|client|regist|discover|load|init|setup|start|fetch|add")
_CALLS_UP_TO_A_TASK = 4
_FEW_FILES = 8


def changed(store: Store, variable: Variable, at: At, part: Want) -> Hits:
    """A counter, or a write by a tool: either changes as the conversation goes on."""
    if "PG006" not in part.codes or part.path or part.reach < w.REACH - 1:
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


@question
def updates(flow: Flow, module: Scope, want: Want) -> Hits:
    """In a graph, a node writes a key of the state by returning it."""
    words = flow.project.words
    is_rare = words.spread(want.head) <= _FEW_FILES
    found = []
    for file in words.having(want.head) if is_rare else [module.file]:
        for statement in dict.fromkeys(s for s, _ in file.module.uses(want.head, ANYHOW)):
            if statement.keyword == "return" and "state" in statement.scope.parameters:
                statement.note_whole()
                at = At(flow, statement)
                hits = at.trace(getattr(flow.syntax.tree(statement), "value", None), want)
                found.append(at.step(hits, None, f"it is stored in the state as `{want.head}`"))
    return union(*found)


def shared_order(variable: Variable, at: At, order: Want) -> Hits:
    """A collection that outlives the call is filled in the order of the calls."""
    scope = at.statement.scope
    is_own_field = variable.name == "self" and scope.name not in CONSTRUCTORS
    if (
        order.head != w.ORDER
        or scope.keyword != "def"
        or (variable.writers.local and not is_own_field)
    ):
        return NOTHING
    if re.match(r"[\w.]+\[(i|idx|index)\]", at.statement.code):
        return NOTHING
    found = [_raced(at, order)]
    farther = order.without(w.CONTENT_CODES).spread(1)
    for call in callers.few_callers(at.flow, scope) if farther else ():
        assert farther
        hits = effects.loops(call.at, farther, [])
        found.append(call.at.step(hits, call.node, f"{scope.name}() is called in that order"))
    return union(*found)


def _raced(at: At, order: Want) -> Hits:
    """Concurrent tasks that each add to one collection fill it in the order they finish."""
    # Servers that register their tools do so through layers; a prompt's parts seldom do.
    levels = _CALLS_UP_TO_A_TASK if order.flags & w.DEFINITION else 1
    spawns = _spawns(at.flow, at.statement.scope, levels) if "PG103" in order.codes else []
    return union(*[sources.found("PG103", node, At(at.flow, s), order) for s, node in spawns])


@fact
def _spawns(flow: Flow, scope: Scope, levels: int) -> list[tuple[Statement, cst.CSTNode]]:
    """The places that start several tasks which lead to `scope`."""
    found, level, seen = [], [scope], {scope}
    for depth in range(levels):
        sites = [site for function in level for site in callers.few_callers(flow, function)]
        # From afar, a task that runs a whole agent fills only that agent's own collection.
        near = [site for site in sites if not depth or _SETS_UP.search(dotted(site.func))]
        found += [(c.at.statement, node) for c in near for node in _spawning(c.node, c.at)]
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
    if repeated and "await" not in code and re.search(r"\bgather\(\s*\*", statement.following):
        is_collected = bool(re.match(r"\w+(\.append\(|[^=(]*=\s*[\[(])", code))
        yield from [call] if is_collected else []
