"""Which of the reads made before a test can have reached it.

A process imports many modules that read the clock or git. Only a read whose function ran in the
test, or whose result is kept under a name that the test's code used, is a suspect.
"""

import ast
import linecache
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from types import FrameType
from typing import Any

from pytest_prefixguard.mutations.reads import Place, Read, owner


@contextmanager
def names_used(*, is_wanted: bool) -> Iterator[set[str]]:
    names: set[str] = set()

    def on_call(frame: FrameType, event: str, argument: Any) -> None:
        if owner(frame.f_code.co_filename) == "project":
            names.update(frame.f_code.co_names, frame.f_code.co_varnames)

    previous = sys.gettrace()
    sys.settrace(on_call if is_wanted else previous)
    try:
        yield names
    finally:
        sys.settrace(previous)


def by_relevance(reads: Iterable[Read], names: set[str]) -> list[Read]:
    """Of each kind, only the relevant reads if there are any."""
    reads, names = list(reads), set(names)
    for path in {place.path for read in reads for place in read.stack}:
        for _, stored, loaded in reversed(_statements(path)):
            if stored & names:
                names |= loaded
    relevant = [read for read in reads if any(_is_used(place, names) for place in read.stack)]
    kinds = {read.kind for read in relevant}
    return [read for read in reads if read.kind not in kinds] + relevant


def _is_used(place: Place, names: set[str]) -> bool:
    if place.function != "<module>":
        return place.function in names
    return any(
        place.line in lines and stored & names for lines, stored, _ in _statements(place.path)
    )


@cache
def _statements(path: str) -> list[tuple[range, set[str], set[str]]]:
    """For each statement of a module: its lines, the names that it defines, and those it uses."""
    try:
        module = ast.parse("".join(linecache.getlines(path)))
    except (SyntaxError, ValueError):
        return []
    statements = []
    for statement in module.body:
        nodes = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
        stored = {node.id for node in nodes if isinstance(node.ctx, ast.Store)}
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            stored = {statement.name}
        lines = range(statement.lineno, (statement.end_lineno or statement.lineno) + 1)
        statements.append((lines, stored, {node.id for node in nodes} - stored))
    return statements
