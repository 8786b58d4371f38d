"""Whether a list holds a model's messages, and which code is worth a closer look."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from stringzilla import find

from pytest_prefixguard.lint.rules.history.values import ANY_KEY, Value, origins, path_of
from pytest_prefixguard.lint.syntax.finder import ANYHOW
from pytest_prefixguard.lint.syntax.outline import Scope, SourceFile, Statement
from pytest_prefixguard.lint.taint.solver import Solver, fact

_FEW_FILES = 30
_FILE_WORDS = (
    "messages _messages history _history role turns conversation chat_history "
    "conversation_history message_history contents"
).split()
_NEARBY = b"essages msgs istory ISTORY role _turns onversation contents ialog tool_result".split()
_NO_LISTS = frozenset({"self", "len", "list", "reversed", "range", "enumerate", "None"})
_MOST_USES = 40
_NEAR = 600  # bytes
_LONGEST_MARK = 400  # bytes

ROLES = re.compile(
    r"""["']role["']|\.\s*role\b|\brole\s*=|["'](?:assistant|tool_result|tool_calls)["']"""
    r"|\b(?:Human|AI|Tool|System|Base|Any|Chat|LLM|Model|Assistant)Message\b|MessageParam\b"
)
_TYPED = re.compile(
    r"(?i:list|sequence|deque)\s*\[\s*[\w.\"']*(?:Message|Msg)\w*[\"']?\s*\]|\bMessages\b"
)
_DECLARED = re.compile(r"\b(\w++)\s*:\s*(?=([^=\n]*))")
_ADDS_A_VARIABLE = re.compile(r"\.\s*append\s*\(\s*\w+\s*\)")
_NAMED = re.compile(r"(?i)messages|msgs|history|conversation|dialog|turns")


def candidates(
    solver: Solver, file: SourceFile, patterns: Sequence[re.Pattern[bytes]]
) -> Iterator[Statement]:
    """The statements that match a pattern. In a large project, only those near talk of messages."""
    is_small = len(solver.project.files) < _FEW_FILES
    if not is_small and file not in _files_with_messages(solver):
        return
    if not (offsets := _marks(solver, file.data, patterns, is_small)) or not file.text:
        return
    if len(file.data) != len(file.text):  # bytes are not characters here
        text = file.text.encode()
        if text != file.data:
            offsets = _marks(solver, text, patterns, is_small)
        pieces = (text[start:end].decode(errors="ignore") for start, end in pairwise([0, *offsets]))
        offsets = list(accumulate(map(len, pieces)))
    found = ((file.module.at(at), at) for at in offsets)
    yield from dict.fromkeys(
        s for s, at in found if s.start <= at < s.end and not isinstance(s, Scope)
    )


def _marks(
    solver: Solver, data: bytes, patterns: Sequence[re.Pattern[bytes]], everywhere: bool
) -> list[int]:
    stretches = [(0, len(data))] if everywhere else _near_messages(solver, data)
    return sorted(
        match.start()
        for start, stop in stretches
        for pattern in patterns
        for match in pattern.finditer(data, start, stop + _LONGEST_MARK)
        if match.start() < stop
    )


@fact
def _near_messages(solver: Solver, data: bytes) -> list[tuple[int, int]]:
    """The stretches of `data` that are within `_NEAR` of talk of messages."""
    spans = []
    for word in _NEARBY:
        at = -1
        while (at := find(data, word, at + 1)) >= 0:
            spans.append((max(at + len(word) - _NEAR, 0), at + _NEAR + 1))
    stretches: list[tuple[int, int]] = []
    for start, stop in sorted(spans):
        if stretches and start <= stretches[-1][1]:
            start, before = stretches.pop()
            stop = max(stop, before)
        stretches.append((start, stop))
    return stretches


@fact
def _files_with_messages(solver: Solver) -> set[SourceFile]:
    return set().union(*map(solver.project.words.having, _FILE_WORDS))


def text_of(block: Statement) -> str:
    return block.file.text[block.start : block.stop]


def holds_messages(items: Value) -> bool:
    """Whether the list is typed as messages, or its items are given or asked for a role."""
    paths = dict.fromkeys(path for part in origins(items) if (path := path_of(part.node)))
    scope = items.statement.scope
    for path in list(paths)[:8]:
        name = next(key for key in reversed(path) if key != ANY_KEY)
        home = scope if len(path) == 1 and scope.keyword == "def" else scope.file.module
        if (
            name.isidentifier()
            and name not in _NO_LISTS
            and _names_messages(items.solver, home, name)
        ):
            return True
    return False


@fact
def _names_messages(solver: Solver, scope: Scope, name: str) -> bool:
    offsets = scope.file.finder.words(name, scope.end, scope.stop)[:_MOST_USES]
    statements = dict.fromkeys(map(scope.at, offsets))
    return _is_declared(scope, name) or any(_shows_messages(each, name) for each in statements)


def _is_declared(statement: Statement, name: str) -> bool:
    return any(
        declared == name and _TYPED.match(annotation.removeprefix("Optional["))
        for declared, annotation in _DECLARED.findall(statement.text)
    )


def _shows_messages(statement: Statement, name: str) -> bool:
    if isinstance(statement, Scope) or _is_declared(statement, name):
        return _is_declared(statement, name)
    if statement.keyword == "for":
        return bool(ROLES.search(text_of(statement)))
    if _ADDS_A_VARIABLE.search(statement.code) and statement.scope.size < 30:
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


def spares_the_system_message(function: Scope) -> bool:
    """Only a model's history has one."""
    return bool(re.search(r"(?i)system", function.file.masked[function.end : function.stop])) or (
        '"system"' in text_of(function).replace("'", '"')
    )
