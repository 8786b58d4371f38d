"""Which statements may hold a sink, judged from the text so that the rest is never parsed."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache

from pytest_prefixguard.lint.flow import history, sinks
from pytest_prefixguard.lint.flow.engine import Flow
from pytest_prefixguard.lint.index import lexer
from pytest_prefixguard.lint.index.outline import Scope, Statement
from pytest_prefixguard.lint.index.source import SourceFile
from pytest_prefixguard.lint.models import CallSink

Finder = Callable[[SourceFile, re.Match[str]], Iterator[Statement]]

# What follows a word in each of its roles. A value that is one plain string is passed over.
_NOT_PLAIN = r"""(?!\s*(?:"[^"\n]*+"|'[^'\n]*+'|None)\s*[,)}])"""
_KEYWORD = rf"\s*=(?!=){_NOT_PLAIN}"
_KEY = rf"""["'](?:\s*:|\]\s*\+?=(?!=)){_NOT_PLAIN}"""
_ASSIGNED = rf"\s*(?::[^=\n]+)?\+?=(?!=){_NOT_PLAIN}"
_ROLE_FIELD = r"""["']?\s*[=:][^,\n]*(?i:system|developer)"""
_ROLE_FIRST = r"""["']?\s*,"""

_VARIABLE = re.compile(r"(?<![\w.])(?!(?:None|True|False)\b)[^\W\d]|[^\W\d]`")
_CALLEE = re.compile(r"[\w.()]*$")
_NAME_PARTS = (  # each name of the models has one of these
    "*ystem* *YSTEM* *sys_prompt *SYS_PROMPT *eveloper* *EVELOPER* *tools *tool_* *_schema "
    "*messages *_for_llm *_for_model *_instructions prompt_cache_key cache_salt"
).split()


@cache
def _pattern(word: str, before: str, after: str) -> re.Pattern[str]:
    """The word comes first, since a search is quick only for a pattern that starts with text."""
    return re.compile(rf"{word}(?<!\w{word}){before and f'(?<={before}{word})'}{after}")


class Candidates:
    def __init__(self, flow: Flow, kinds: frozenset[str]) -> None:
        self.flow = flow
        if not flow.project.having("ChatPromptTemplate"):
            kinds -= {"fills"}
        self.kinds = kinds
        self._near_windows = history.files_near_windows(flow) if "history" in kinds else set()
        self._searches: dict[bytes, list[tuple[str, str, str, Finder]]] = {}
        for word, kind, before, after, finder in self._words_to_seek():
            self._searches.setdefault(word.encode(), []).append((kind, before, after, finder))
        self._words = set(self._searches)

    def _words_to_seek(self) -> Iterator[tuple[str, str, str, str, Finder]]:
        """A word, its kind of sink, the text before and after it, and what to do with a match."""
        models = self.flow.models
        for word in sorted({w for part in _NAME_PARTS for w in self.flow.project.words_like(part)}):
            if (kind := models.kind_of_name(word)) in self.kinds:
                yield word, kind, "def ", r"\b", self._returns
                if kind in ("prompt", "key"):
                    yield word, kind, "", f"(?:{_KEY}|{_ASSIGNED})", self._given
        calls = [sink for sink in models.call_sinks if sink.kind in self.kinds]
        for kind, word in sorted({(s.kind, word) for s in calls for word in s.keywords}):
            yield word, kind, "", _KEYWORD, self._keyword
        for kind, ending in sorted({(s.kind, s.ending) for s in calls if s.by_position}):
            for word in self.flow.project.words_like(ending):
                yield word, kind, "", r"\(", self._call
        for word, kind in (
            *sinks.BODY_FIELDS.items(),
            *((f, "description") for f in sinks.SCHEMA_FIELDS),
        ):
            yield word, kind, "", _KEY, self._given
            yield word, kind, "", _KEYWORD, self._in_dict_call
        for word in {*models.tool_fields} - {"tools", "function"}:
            yield word, "tool field", "def ", r"\b", self._returns
            yield word, "tool field", r"(?:  |f\.|\s\t)", _ASSIGNED, self._given
        yield "__doc__", "description", "", _ASSIGNED, self._given
        yield "role", "prompt", "", _ROLE_FIELD, self._whole
        for word in ("system", "developer", "SYSTEM", "DEVELOPER"):
            yield word, "prompt", "[\"'.]", _ROLE_FIRST, self._whole
        for word in models.builder_decorators:
            yield (
                word,
                "prompt",
                "[@.]",
                r"(?:\([^\n]*)?\s*\n\s*(?:@|def |async def )",
                self._returns,
            )

    def sinks_in(self, file: SourceFile) -> Iterator[sinks.Sink]:
        # A history is followed only near a cut: nothing else in it is a fault.
        kinds = self.kinds if file in self._near_windows else self.kinds - {"history"}
        found: set[Statement] = set()
        for word in file.words & self._words:
            for kind, before, after, finder in self._searches[word]:
                in_tool = kind == "tool field" and "description" in kinds and file.has("Tool")
                if kind in kinds or in_tool:
                    for match in _pattern(word.decode(), before, after).finditer(file.text):
                        found.update(finder(file, match))
        for statement in sorted(found, key=lambda statement: statement.start):
            yield from (sink for sink in sinks.sinks_in(self.flow, statement) if sink.kind in kinds)

    def _given(self, file: SourceFile, match: re.Match[str]) -> Iterator[Statement]:
        """The statement, unless the value that follows the match is a constant."""
        statement, masked = file.module.at(match.end()), file.masked
        stops = lexer.separators(masked, match.end(), statement.end)
        end = next((at for at in stops if masked[at] not in ":="), statement.end)
        is_signature = isinstance(statement, Scope) and not statement.code.count("Field(")
        if not is_signature and _VARIABLE.search(masked, match.end(), end):
            yield statement

    def _whole(self, file: SourceFile, match: re.Match[str]) -> Iterator[Statement]:
        statement = file.module.at(match.start())
        if match.start() < statement.end and not isinstance(statement, Scope):
            yield from [statement] if _VARIABLE.search(statement.code) else []

    def _keyword(self, file: SourceFile, match: re.Match[str]) -> Iterator[Statement]:
        word = match[0].partition("=")[0].strip()
        opening = _enclosing_call(file, match.start())
        if opening and any(word in sink.keywords for sink in self._models(file, opening)):
            yield from self._given(file, match)

    def _in_dict_call(self, file: SourceFile, match: re.Match[str]) -> Iterator[Statement]:
        if file.has("dict(") and file.text.endswith(
            "dict", 0, _enclosing_call(file, match.start())
        ):
            yield from self._given(file, match)

    def _call(self, file: SourceFile, match: re.Match[str]) -> Iterator[Statement]:
        opening = match.end() - 1
        models = [sink for sink in self._models(file, opening) if sink.by_position]
        if not models or file.masked[opening] != "(":
            return
        keywords, positionals = lexer.arguments(file.masked, opening, file.module.at(opening).end)
        first = min(
            (position for sink in models for position in sink.positions), default=positionals
        )
        if first < positionals or "**" in keywords or any(sink.kind == "fills" for sink in models):
            yield from self._whole(file, match)

    def _models(self, file: SourceFile, opening: int) -> list[CallSink]:
        """The models for the call whose bracket is at `opening`."""
        start = max(file.text.rfind(" ", 0, opening), file.text.rfind("\n", 0, opening)) + 1
        written = _CALLEE.search(file.text, max(start, opening - 100), opening)
        assert written
        name = written[0].rpartition("(")[2].lstrip(")")
        callee = f"?{name}" if name[:1] in "." else name
        return [s for s in sinks.models_for(self.flow, file, callee) if s.kind in self.kinds]

    def _returns(self, file: SourceFile, match: re.Match[str]) -> Iterator[Statement]:
        statement = file.module.at(match.start())
        while statement.keyword == "@" and statement.index + 1 < len(statement.parent.body):
            statement = statement.parent.body[statement.index + 1]
        if isinstance(statement, Scope) and sinks.builder_kind(self.flow, statement):
            self.flow.syntax.check(statement)
            for found in statement.mentions("return"):
                if _VARIABLE.search(found.code, len("return")):
                    yield found


def _enclosing_call(file: SourceFile, offset: int) -> int:
    """The offset of the bracket of the call that has a keyword at `offset`, or 0."""
    before = file.text[max(offset - 80, 0) : offset]
    if before.rstrip()[-1:] not in "(," and "#" not in before:
        return 0
    return lexer.enclosing(file.masked, file.module.at(offset).start, offset)
