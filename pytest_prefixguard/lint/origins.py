"""For the plugin's blame: the volatile values that one function's prompt may depend on."""

import linecache
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import libcst as cst

from pytest_prefixguard.lint.flow import callers, classes, dispatch
from pytest_prefixguard.lint.flow.candidates import Candidates
from pytest_prefixguard.lint.flow.engine import At, Flow
from pytest_prefixguard.lint.flow.expressions import inside_lambda
from pytest_prefixguard.lint.flow.hits import Defined, Source
from pytest_prefixguard.lint.flow.sinks import KINDS, Sink
from pytest_prefixguard.lint.index.outline import Scope, Statement
from pytest_prefixguard.lint.index.syntax import dotted
from pytest_prefixguard.lint.run import read_project
from pytest_prefixguard.lint.search import reaching, start_flow
from pytest_prefixguard.lint.settings import load_settings
from pytest_prefixguard.lint.workers import deeply

_CHECKS = ("observe", "assert_stable", "assert_stable_async")
_MOST_FUNCTIONS = 200


class Origin(NamedTuple):
    code: str
    path: Path
    line: int
    function: str
    text: str


def volatile_origins(path: Path, line: int, root: Path) -> list[Origin]:
    """Sources that reach what the function or lambda at `line` returns, observes or sends."""
    settings = load_settings(root)
    project = read_project([root, path], settings)
    flow = start_flow(project, settings)
    file = next((file for file in project.files if file.path == path.absolute()), None)
    if file is None:
        return []
    rows = file.text.split("\n")
    end_of_line = sum(len(row) + 1 for row in rows[:line]) - 2
    statement = file.module.at(end_of_line)
    while statement.keyword == "@":
        statement = statement.parent.body[statement.index + 1]

    def search() -> list[Origin]:
        own = list(statement.descendants()) if isinstance(statement, Scope) else [statement]
        reached = _reached(flow, own)
        files = list(dict.fromkeys(statement.file for statement in reached))
        candidates = Candidates(flow, frozenset(KINDS))
        candidates.learn_names(project.words.vocabulary(files))
        sent = [s for file in files for s in candidates.sinks_in(file) if s.at.statement in reached]
        sinks = [*_outputs(flow, statement, own), *sent]
        sources = [source for sink in sinks for source, _ in reaching(sink)]
        for edits in map(candidates.rewrites_in, files):
            sources += [Source("PG202", chosen, None) for chosen, _ in edits if chosen in reached]
        return list(dict.fromkeys(_origin(flow, source) for source in sources))

    return deeply(search)


def _origin(flow: Flow, source: Source) -> Origin:
    place = flow.syntax.place(source.statement, source.node)
    text = linecache.getline(place.path, place.line)[place.column - 1 :][: place.width]
    return Origin(source.code, Path(place.path), place.line, source.statement.scope.name, text)


def _outputs(flow: Flow, start: Statement, own: list[Statement]) -> Iterator[Sink]:
    for statement in own:
        for node, at in callers.nodes(At(flow, statement)):
            if isinstance(node, cst.Return) and node.value and statement.scope is start:
                yield Sink("prompt", node.value, at, "")
            elif isinstance(node, cst.Lambda) and statement is start:
                yield Sink("prompt", node.body, inside_lambda(node, at), "")
            elif isinstance(node, cst.Call) and dotted(node.func).endswith(_CHECKS) and node.args:
                yield Sink("prompt", node.args[0].value, at, "")


def _reached(flow: Flow, own: list[Statement]) -> dict[Statement, None]:
    """The statements of the project's functions that these call, nearest first."""
    statements, entered = list(own), set[Scope]()
    for statement in statements:
        for call in callers.calls_in(flow, statement) if "(" in statement.code else ():
            for hit in dispatch.callees(call):
                for scope in classes.ancestry(flow, hit.scope) if isinstance(hit, Defined) else ():
                    if scope not in entered and len(entered) < _MOST_FUNCTIONS:
                        entered.add(scope)
                        statements += scope.descendants()
    return dict.fromkeys(statements)
