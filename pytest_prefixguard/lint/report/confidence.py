"""How sure a finding is. Only findings of high confidence are shown by default."""

import os
import re

from pytest_prefixguard.lint.report.example_code import IN_AN_EXAMPLE, is_example
from pytest_prefixguard.lint.report.following import is_at_the_end
from pytest_prefixguard.lint.sinks import requests
from pytest_prefixguard.lint.sinks.shapes import Sink
from pytest_prefixguard.lint.syntax.outline import SourceFile, Statement
from pytest_prefixguard.lint.taint import formatting
from pytest_prefixguard.lint.taint.answers import Source, Trace
from pytest_prefixguard.lint.taint.solver import Solver, fact
from pytest_prefixguard.system.paths import common_folder

_IMPORTS_A_TOOLKIT = re.compile(r"(?:from|import) (?:textual|tkinter|PyQt\d|PySide\d)\b")
_NEARBY = 4  # functions
_TEST = re.compile(
    r"(?:^|/)(?:(?:\w+[_-])?tests|test|benchmarks?)/"
    r"|(?:^|/)(?:test_[^/]*|[^/]*_(?:test|benchmark)|tests|conftest)\.\w+$"
)


def doubt(source: Source, trace: Trace, sink: Sink) -> str:
    """Why the confidence in this flow is low, or "" where it is high."""
    solver, statement = sink.at.solver, sink.at.statement
    if marked := source.doubt or next((step.doubt for step in trace if step.doubt), sink.doubt):
        return marked
    ends = [_from_root(solver, file) for file in (source.statement.file, statement.file)]
    if any(map(_TEST.search, ends)):
        return "the source or the request is in a test"
    if any(step.statement in sink.notices for step in trace):
        return "this caller adds the message behind the history"
    if sink.field and not requests.is_read_for_a_request(solver, sink.field, statement):
        return f"only its name says that `{sink.field}` is sent to a model"
    if requests.is_only_saved(solver, statement):
        return "the value is saved here, not sent"
    is_one_shot = sink.kind == "prompt" and requests.has_no_history(solver, statement, sink.value)
    if is_one_shot and is_at_the_end(trace, sink):
        return "the value is at the end of a request that has no history"
    functions = {statement.scope, source.statement.scope, *(s.statement.scope for s in trace)}
    if is_one_shot and len(functions) > _NEARBY:
        return "it comes from afar, as the input of a request that has no history"
    if sink.kind == "prompt" and _is_for_a_screen(solver, statement):
        return "it seems to be a notice on a screen"
    if _serves_a_side_request(source, trace, sink):
        return "it seems to be for a request beside the conversation"
    return IN_AN_EXAMPLE if any(map(is_example, ends)) else ""


def _serves_a_side_request(source: Source, trace: Trace, sink: Sink) -> bool:
    """Whether the sink is in a side request, as for a title, which seldom repeats a prefix."""
    solver, statement = sink.at.solver, sink.at.statement
    users = [step.statement for step in trace if step.note == formatting.BUILT][-1:]
    users += [statement, source.statement] if sink.kind == "history" else [statement]
    names = (name for each in users for name in (each.scope.name, each.scope.scope.name))
    is_builder = sink.by_name and statement.keyword == "return"
    return any(map(solver.models.is_one_off_request, names)) and not (
        is_builder or requests.calls_a_model(solver, statement)
    )


def _is_for_a_screen(solver: Solver, statement: Statement) -> bool:
    """Whether a system message is only a notice that a chat window shows."""
    if re.search("(?i)prompt|instruction", f"{statement.scope.name} {statement.code}"):
        return False
    has_a_screen = bool(_IMPORTS_A_TOOLKIT.search(statement.file.text))
    return has_a_screen and not requests.calls_a_model(solver, statement)


def _from_root(solver: Solver, file: SourceFile) -> str:
    return file.name.removeprefix(_root(solver)).replace(os.sep, "/")


@fact
def _root(solver: Solver) -> str:
    """The folder that holds all the files. Its own name and those above it say nothing."""
    return common_folder({os.path.dirname(file.name) for file in solver.project.files})
