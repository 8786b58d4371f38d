"""Which statements may hold a sink, judged from the text so that the rest is never parsed."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pytest_prefixguard.lint.flow import sinks
from pytest_prefixguard.lint.flow.engine import Flow
from pytest_prefixguard.lint.index import lexer
from pytest_prefixguard.lint.index.outline import Scope, Statement
from pytest_prefixguard.lint.index.source import SourceFile

_KEYS = frozenset("system instructions tools toolConfig description enum required __doc__".split())
_ROLES = frozenset({"role", "system", "developer", "SYSTEM", "DEVELOPER"})
_AS_ROLE = re.compile(
    r"""role["']?\s*[=:][^,\n]*(system|developer)|(system|developer)["']?\s*,""", re.IGNORECASE
)
_GIVEN_A_VALUE = re.compile(r"""["']\s*:|["']\]\s*\+?=(?!=)|\s*(:[^=\n]+)?\+?=(?!=)""")
_VARIABLE = re.compile(r"(?<![\w.])(?!(?:None|True|False)\b)[^\W\d]|[^\W\d]`")
_CALLED = re.compile(r"\s*\(")


class Candidates:
    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        models = flow.models
        vocabulary = set().union(*(file.words for file in flow.project.files))
        promptly = re.compile(rb"(?i)system|sys_|developer")
        self.values = {keyword for sink in models.call_sinks for keyword in sink.keywords}
        self.values |= {*_KEYS, *models.tool_fields}
        names = (word.decode(errors="replace") for word in filter(promptly.search, vocabulary))
        self.prompts = set(filter(models.prompt_name.match, names))
        endings = {sink.callee.rpartition(".")[2] for sink in models.call_sinks} - {"*"}
        called = re.compile("|".join(sorted(endings)).replace("*", r"\w*").encode())
        self.callees = {
            word.decode(errors="replace") for word in filter(called.fullmatch, vocabulary)
        }
        every = {*self.values, *self.prompts, *self.callees, *_ROLES, *models.builder_decorators}
        self.words = {word.encode() for word in every}

    def in_file(self, file: SourceFile) -> list[Statement]:
        found: set[Statement] = set()
        for word in sorted(file.words & self.words):
            found.update(self._around(file, word.decode()))
        return sorted(found, key=lambda statement: statement.start)

    def _around(self, file: SourceFile, word: str) -> Iterator[Statement]:
        text, models = file.text, self.flow.models
        for offset in file.occurrences(word):
            end = offset + len(word)
            if text.endswith("def ", 0, offset) or word in models.builder_decorators:
                if word in self.prompts or word in models.tool_fields or "@" in _line(text, offset):
                    yield from self._returns(file.module.at(offset))
            elif word in _ROLES and _AS_ROLE.match(text, offset):
                yield from _if_variable(file, offset, whole=True)
            elif word in self.callees and _CALLED.match(text, end):
                yield from self._calls(file, offset, word)
            if word in self.values or word in self.prompts:
                given = _GIVEN_A_VALUE.match(text, end)
                if given and self._may_enter(file, offset, word, given[0]):
                    yield from _if_variable(file, given.end(), whole=False)

    def _may_enter(self, file: SourceFile, offset: int, word: str, operator: str) -> bool:
        """Keywords of a known callee are found through the callee."""
        if word in self.prompts:
            return True
        if operator[0] in "\"'":
            return word in _KEYS
        line = _line(file.text, offset).strip()
        if (line in ("", "self.") and operator[0] in " :") or word == "__doc__":
            return b"Tool" in file.data or word == "__doc__"
        return (
            any(word in sink.keywords for sink in self.flow.models.sinks_of("?")) or "dict(" in line
        )

    def _calls(self, file: SourceFile, offset: int, word: str) -> Iterator[Statement]:
        statement = file.module.at(offset)
        if isinstance(statement, Scope) or file.masked[offset] != word[0]:
            return
        code = file.masked[offset : statement.end]
        written = re.search(r"[\w.()]*$", _line(file.masked, offset))
        for sink in self.flow.models.sinks_of(f"?.{written[0] if written else ''}{word}"):
            spread = "**" in code and sink.callee != "*"
            if (
                sink.positions
                or spread
                or any(f"{key}=" in code.replace(" =", "=") for key in sink.keywords)
            ):
                yield from _if_variable(file, offset + len(word) + 1, whole=True)
                return

    def _returns(self, statement: Statement) -> Iterator[Statement]:
        while statement.keyword == "@" and statement.index + 1 < len(statement.parent.body):
            statement = statement.parent.body[statement.index + 1]
        if isinstance(statement, Scope) and sinks.builder_kind(self.flow, statement):
            self.flow.syntax.check(statement)
            for found in statement.mentions("return"):
                if _VARIABLE.search(found.code, len("return")):
                    yield found


def _line(text: str, offset: int) -> str:
    """The line up to `offset`."""
    return text[text.rfind("\n", 0, offset) + 1 : offset]


def _if_variable(file: SourceFile, offset: int, *, whole: bool) -> Iterator[Statement]:
    """The statement at `offset`, unless the value that starts there is a constant."""
    statement = file.module.at(offset)
    if offset >= statement.end or (isinstance(statement, Scope) and not whole):
        return
    masked, end = file.masked, statement.end
    if not whole:
        stops = (at for at in lexer.separators(masked, offset, end) if masked[at] not in ":=")
        end = next(stops, end)
    if _VARIABLE.search(masked, statement.start if whole else offset, end):
        yield statement
