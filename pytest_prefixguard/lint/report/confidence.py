"""How sure a finding is. Only findings of high confidence are shown by default."""

import os
import re

from pytest_prefixguard.lint.report.following import is_at_the_end
from pytest_prefixguard.lint.sinks import requests
from pytest_prefixguard.lint.sinks.shapes import Sink
from pytest_prefixguard.lint.syntax.source import SourceFile
from pytest_prefixguard.lint.taint.answers import Source, Trace
from pytest_prefixguard.lint.taint.solver import Solver, fact

_NOT_SHIPPED = re.compile(
    r"(?:^|/)(?:(?:\w+[_-])?(?:tests|examples)|test|example|cookbooks?)/"
    r"|(?:^|/)(?:test_[^/]*|[^/]*_test|tests|conftest)\.\w+$"
)


def doubt(source: Source, trace: Trace, sink: Sink) -> str:
    """Why the confidence in this flow is low, or "" where it is high."""
    solver, statement = sink.at.solver, sink.at.statement
    if marked := source.doubt or next((step.doubt for step in trace if step.doubt), sink.doubt):
        return marked
    if _is_test_or_example(solver, source.statement.file):
        return "the source is in a test or an example"
    if _is_test_or_example(solver, statement.file):
        return "the request is in a test or an example"
    if any(step.statement in sink.notices for step in trace):
        return "this caller adds the message behind the history"
    if sink.field and not requests.is_read_for_a_request(solver, sink.field, statement):
        return f"only its name says that `{sink.field}` is sent to a model"
    is_one_shot = sink.kind == "prompt" and requests.has_no_history(solver, statement, sink.value)
    if is_one_shot and is_at_the_end(trace, sink):
        return "the value is at the end of a request that has no history"
    return ""


def _is_test_or_example(solver: Solver, file: SourceFile) -> bool:
    return bool(_NOT_SHIPPED.search(file.name.removeprefix(_root(solver)).replace(os.sep, "/")))


@fact
def _root(solver: Solver) -> str:
    """The folder that holds all the files. Its own name and those above it say nothing."""
    return os.path.commonpath({os.path.dirname(file.name) for file in solver.project.files})
