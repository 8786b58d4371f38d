"""Files that are read for a prompt, and written as a conversation goes on."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pytest_prefixguard.lint.rules.pg006_live_state import conversation
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import SourceFile, Statement
from pytest_prefixguard.lint.syntax.trees import dotted, literal
from pytest_prefixguard.lint.taint import callers, parameters
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.answers import Named
from pytest_prefixguard.lint.taint.solver import At, Solver, fact

_FILE_NAME = re.compile(r"(?:^|/)([\w-]+)\.(?:md|txt|jsonl?|ya?ml)$")
_WRITES = re.compile(r"\b(?:write_text|write_bytes|open|\w*write_(?:file|json|atomic)) *\(")
_MOST_FILES = 12


def path_read_by(call: cst.Call) -> cst.BaseExpression | None:
    name = dotted(call.func).rpartition(".")[2]
    is_read = name in ("read_text", "read_bytes") or (name == "open" and not _opens_to_write(call))
    return _path_of(call) if is_read else None


def _opens_to_write(call: cst.Call) -> bool:
    return any(re.fullmatch(r"[wa][bt+]*", literal(arg.value) or "") for arg in call.args)


def _path_of(call: cst.Call) -> cst.BaseExpression | None:
    name = dotted(call.func)
    is_method = name.endswith(("_text", "_bytes", ".open"))
    if isinstance(call.func, cst.Attribute) and is_method and name not in _OPENERS:
        return call.func.value
    return call.args[0].value if call.args else None


_OPENERS = ("io.open", "aiofiles.open", "codecs.open")


def is_live(path: cst.BaseExpression, at: At) -> bool:
    """A memory file is edited by the agent's own file tools, which name no file in the code."""
    solver, file = at.solver, at.statement.file
    names = _names(path, at)
    if any(solver.models.is_memory_file(name) for name in names or [_last_name(path)]):
        return True
    if dotted(path).startswith("self.") or dotted(path).isupper():
        same = [s for s, written in _writes(solver, file) if written.deep_equals(path)]
        if any(conversation.runs_in_conversation(solver, s) for s in same):
            return True
    return any(_is_written(solver, name) for name in names)


def _last_name(path: cst.BaseExpression) -> str:
    return dotted(path).rpartition(".")[2]


def _names(path: cst.BaseExpression, at: At) -> list[str]:
    hits = parameters.resolve(path, at, q.Query(q.STRINGS, reach=2))
    matches = (_FILE_NAME.search(hit.text) for hit in hits if isinstance(hit, Named))
    return sorted({match[0].lstrip("/") for match in matches if match})


@fact
def _is_written(solver: Solver, name: str) -> bool:
    word = re.split(r"\W", name)[0]
    files = [file for file in solver.project.words.having(word) if file.has(name)]
    return len(files) <= _MOST_FILES and any(
        name in _names(path, At(solver, statement))
        and conversation.runs_in_conversation(solver, statement)
        for file in files
        for statement, path in _writes(solver, file)
    )


@fact
def _writes(solver: Solver, file: SourceFile) -> list[tuple[Statement, cst.BaseExpression]]:
    statements = dict.fromkeys(file.module.at(m.start()) for m in _WRITES.finditer(file.masked))
    return [(s, path) for s in statements for path in _written_paths(solver, s)]


def _written_paths(solver: Solver, statement: Statement) -> Iterator[cst.BaseExpression]:
    for call in callers.calls_in(solver, statement):
        name = dotted(call.func).rpartition(".")[2]
        if isinstance(call.node, cst.Call) and _WRITES.match(f"{name}("):
            path = _path_of(call.node)
            if path and (name != "open" or _opens_to_write(call.node)):
                yield path
