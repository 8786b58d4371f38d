"""Whether a list holds a model's messages, and which code is worth a closer look."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from pytest_prefixguard.lint.rules.history.values import ANY_KEY, Value, origins, path_of
from pytest_prefixguard.lint.syntax.finder import ANYHOW
from pytest_prefixguard.lint.syntax.outline import Scope, Statement
from pytest_prefixguard.lint.syntax.source import SourceFile
from pytest_prefixguard.lint.taint.solver import Solver, fact

_FEW_FILES = 30
_FILE_WORDS = (
    "messages _messages history _history role turns conversation chat_history "
    "conversation_history message_history contents"
).split()
_NEARBY = re.compile(
    rb"essages|msgs|istory|ISTORY|role|turns\b(?<!eturns)|onversation|ontents|ialog"
)
_NEAR = 600  # bytes

ROLES = re.compile(
    r"""["']role["']|\.role\b|\brole\s*=|["'](?:assistant|tool_result|tool_calls)["']"""
    r"|\b(?:Human|AI|Tool|System|Base|Any|Chat|LLM|Model|Assistant)Message\b|MessageParam\b"
)
_TYPED = re.compile(r"(?i:list|sequence|deque)\[[\w.\"']*(?:Message|Msg)\w*[\"']?\]|\bMessages\b")
_NAMED = re.compile(r"(?i)messages|msgs|history|conversation|dialog|turns")


def candidates(
    solver: Solver, file: SourceFile, patterns: Sequence[re.Pattern[bytes]]
) -> Iterator[Statement]:
    """The statements that match a pattern. In a large project, only those near talk of messages."""
    is_small = len(solver.project.files) < _FEW_FILES
    if not is_small and file not in _files_with_messages(solver):
        return
    data = file.data
    offsets = [
        match.start()
        for pattern in patterns
        for match in pattern.finditer(data)
        if is_small or _NEARBY.search(data, max(match.start() - _NEAR, 0), match.end() + _NEAR)
    ]
    found: dict[Statement, None] = {}
    for offset in sorted(offsets):
        if not file.text:
            return
        line = data.count(b"\n", 0, offset) + 1
        column = len(data[data.rfind(b"\n", 0, offset) + 1 : offset].decode(errors="replace"))
        start = file.offset_of(file.place(0)._replace(line=line, column=column + 1))
        statement = file.module.at(start)
        if statement.start <= start < statement.end and not isinstance(statement, Scope):
            found[statement] = None
    yield from found


@fact
def _files_with_messages(solver: Solver) -> set[SourceFile]:
    return set().union(*map(solver.project.words.having, _FILE_WORDS))


def text_of(block: Statement) -> str:
    return block.file.text[block.start : block.stop]


def holds_messages(items: Value) -> bool:
    """Whether the list is typed as messages, or its items are given or asked for a role."""
    paths = [path for part in origins(items) if (path := path_of(part.node))]
    scope = items.statement.scope
    for path in dict.fromkeys(paths[:8]):
        name = next(key for key in reversed(path) if key != ANY_KEY)
        if not name.isidentifier() or name in ("self", "len", "list", "reversed", "range"):
            continue
        is_local = len(path) == 1 and scope.keyword == "def"
        for statement, _ in (scope if is_local else scope.file.module).uses(name, ANYHOW):
            if _shows_messages(statement, name):
                return True
        if is_local and _is_declared(scope, name):
            return True
    return False


def _is_declared(statement: Statement, name: str) -> bool:
    declared = re.search(rf"\b{name}\s*:\s*([^=\n]*)", statement.text)
    return bool(declared and _TYPED.match(declared[1].removeprefix("Optional[")))


def _shows_messages(statement: Statement, name: str) -> bool:
    if isinstance(statement, Scope) or _is_declared(statement, name):
        return _is_declared(statement, name)
    if statement.keyword == "for":
        return bool(ROLES.search(text_of(statement)))
    if re.search(rf"{name}\S*\.append\(\s*\w+\s*\)", statement.code) and statement.scope.size < 30:
        return bool(ROLES.search(text_of(statement.scope)))
    return bool(ROLES.search(statement.text))


def is_named_like_messages(items: Value) -> bool:
    paths = (path_of(part.node) for part in origins(items))
    return any(_NAMED.search(key) for path in paths for key in path[-2:])


def is_worth_following(items: Value) -> bool:
    """In a large project, only a list that may be of messages is followed."""
    if len(items.solver.project.files) < _FEW_FILES or is_named_like_messages(items):
        return True
    return bool(re.search(r"messages\s*=", items.statement.following)) or holds_messages(items)


def caches_no_history(solver: Solver, request: Statement) -> bool:
    """Whether it is Anthropic's API, in a project that sets breakpoints but none in messages."""
    is_anthropic = request.file.has_word("anthropic") and not request.file.has_word("openai")
    return is_anthropic and not request.file.has("cache_control") and _marks_no_message(solver)


@fact
def _marks_no_message(solver: Solver) -> bool:
    files = solver.project.words.having("cache_control")
    uses = [s for file in files for s, _ in file.module.uses("cache_control", ANYHOW)]
    blocks = [s.scope if s.scope.keyword == "def" else s for s in uses]
    return bool(uses) and not any(
        re.search(r"message|msg|kwargs|history", block.file.masked[block.start : block.stop])
        or '"content"' in text_of(block).replace("'", '"')
        for block in blocks
    )
