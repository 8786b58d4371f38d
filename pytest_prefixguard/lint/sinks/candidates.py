"""Which statements may hold a sink, judged from the text so that the rest is never parsed."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import NamedTuple

from pytest_prefixguard.lint.models import CallSink
from pytest_prefixguard.lint.sinks import shapes
from pytest_prefixguard.lint.syntax import lexer
from pytest_prefixguard.lint.syntax.finder import ANYHOW, CALLED
from pytest_prefixguard.lint.syntax.outline import Scope, Statement
from pytest_prefixguard.lint.syntax.source import SourceFile
from pytest_prefixguard.lint.syntax.vocabulary import Vocabulary
from pytest_prefixguard.lint.taint import messages
from pytest_prefixguard.lint.taint.solver import Solver


class Found(NamedTuple):
    word: str
    start: int
    end: int  # after the operator or bracket that follows the word


Locator = Callable[[SourceFile, Found], Iterator[Statement]]

# What follows a word in each of its roles. A value that is one plain string is passed over.
_NOT_PLAIN = r"""(?!\s*(?:"[^"\n]*+"|'[^'\n]*+'|None)\s*[,)}])"""
_KEYWORD = re.compile(rf"\s*=(?!=){_NOT_PLAIN}")
_KEY = re.compile(rf"""["'](?:\s*:|\]\s*\+?=(?!=)){_NOT_PLAIN}""")
_ASSIGNED = re.compile(rf"\s*(?::[^=\n]+)?\+?=(?!=){_NOT_PLAIN}")
_CHANGED = re.compile(r"""(?:["']\])? \+?=(?!=)""")
_BRACKET = re.compile(r"\(")
_DECORATES = re.compile(r"(?:\([^\n]*)?\s*\n\s*(?:@|def |async def )")
_ROLE_FIELD = re.compile(r"""["']?\s*[=:][^,\n]*(?i:system|developer)""")
_ROLE_FIRST = re.compile(r"""["']?\s*,""")

_LONGEST_CALL = 5000  # characters from a callee to its keyword
_TOOL_CLASS = re.compile(rb"Tool[():,\[]")
_VARIABLE = re.compile(r"(?<![\w.])(?!(?:None|True|False)\b)[^\W\d]|[^\W\d]`")
_SET_DISPLAY = re.compile(r"\{[^:{}]*,[^:{}]*\}")  # constant, but for its order
_FILLS = re.compile(r"(?i)(prompt|chain|template|runnable|\))\w*\.\w+$")
_CALLEE = re.compile(r"[\w.()]*$")
_NAME_PARTS = (  # each name of the models has one of these
    "*ystem* *YSTEM* *sys_prompt *SYS_PROMPT *eveloper* *EVELOPER* *tools *tool_* *_schema "
    "*messages *_for_llm *_for_model *_instructions prompt_cache_key cache_salt"
).split()


class Search(NamedTuple):
    word: str
    kind: str  # of the sinks that it finds
    after: re.Pattern[str]
    locate: Locator
    before: tuple[str, ...] = ("",)


class Candidates:
    def __init__(
        self, solver: Solver, kinds: frozenset[str], only_in: Mapping[str, set[SourceFile]]
    ) -> None:
        """`only_in` has the files to search, for the kinds that are not sought everywhere."""
        self.solver = solver
        if not solver.project.words.has("ChatPromptTemplate"):
            kinds -= {"fills"}
        self.kinds = kinds
        self._only_in = only_in
        self._searches: dict[SourceFile, list[list[Search]]] = {}  # a list for each of its words
        self._listing: set[SourceFile] = set()
        self._has_variable = cache(lambda statement: _may_vary(statement.code))

    def learn_names(self, vocabulary: Vocabulary) -> None:
        """Call this first, with the words of all the files that will be searched."""
        by_word: dict[str, list[Search]] = {}
        kinds = self.kinds | {"tool field"} if "description" in self.kinds else self.kinds
        for search in (*self._by_name(vocabulary), *self._by_call(vocabulary), *self._by_shape()):
            if search.kind in kinds:
                by_word.setdefault(search.word, []).append(search)
        for word, searches in by_word.items():
            for file in vocabulary.having(word):
                self._searches.setdefault(file, []).append(searches)
        self._listing.update(*map(vocabulary.having, shapes.UNORDERED))

    def _by_name(self, vocabulary: Vocabulary) -> Iterator[Search]:
        models = self.solver.models
        for word in sorted({word for part in _NAME_PARTS for word in vocabulary.like(part)}):
            if (kind := models.kind_of_name(word)) in self.kinds:
                yield Search(word, kind, _BRACKET, self._returns, ("def ",))
                if kind in ("prompt", "key"):
                    yield Search(word, kind, _KEY, self._given)
                    yield Search(word, kind, _ASSIGNED, self._given)
        for word, kind in models.builder_decorators.items():
            yield Search(word, kind, _DECORATES, self._returns, ("@", "."))
        for word in {*models.tool_fields} - {"tools", "function"}:
            yield Search(word, "tool field", _BRACKET, self._returns, ("def ",))
            yield Search(word, "tool field", _ASSIGNED, self._given, ("  ", "\t", "self."))
        yield Search("__doc__", "description", _ASSIGNED, self._given)

    def _by_call(self, vocabulary: Vocabulary) -> Iterator[Search]:
        calls = [sink for sink in self.solver.models.call_sinks if sink.kind in self.kinds]
        for kind, word in sorted({(sink.kind, word) for sink in calls for word in sink.keywords}):
            takers = [sink for sink in calls if sink.kind == kind and word in sink.keywords]
            marks = {sink.mark for sink in takers}
            yield Search(word, kind, _KEYWORD, partial(self._keyword, marks, kind))
        for kind, ending in sorted(
            {(sink.kind, sink.ending) for sink in calls if sink.by_position}
        ):
            for word in vocabulary.like(ending):
                yield Search(word, kind, _BRACKET, self._call)

    def _by_shape(self) -> Iterator[Search]:
        keys = shapes.BODY_FIELDS | dict.fromkeys(shapes.SCHEMA_FIELDS, "description")
        for word, kind in keys.items():
            yield Search(word, kind, _KEY, self._given)
            yield Search(word, kind, _KEYWORD, self._in_dict_call)
        yield Search("content", "prompt", _CHANGED, self._in_system_message, ('"', "'", "."))
        yield Search("role", "prompt", _ROLE_FIELD, self._whole)
        for word in ("system", "developer", "SYSTEM", "DEVELOPER"):
            yield Search(word, "prompt", _ROLE_FIRST, self._whole, ('"', "'", "."))

    def sinks_in(self, file: SourceFile) -> Iterator[shapes.Sink]:
        if file not in self._searches:
            return
        kinds = self.kinds - {kind for kind, files in self._only_in.items() if file not in files}
        if "description" in kinds and _TOOL_CLASS.search(file.data):
            kinds |= {"tool field"}
        if file not in self._listing:
            kinds -= {"listed"}
        found: set[Statement] = set()
        for same_word in self._searches.get(file, ()):
            if searches := [search for search in same_word if search.kind in kinds]:
                found.update(self._search(file, searches))
        for statement in sorted(found, key=lambda statement: statement.start):
            yield from (
                sink for sink in shapes.sinks_in(self.solver, statement) if sink.kind in kinds
            )

    def _search(self, file: SourceFile, searches: list[Search]) -> Iterator[Statement]:
        text, word = file.text, searches[0].word
        for start in file.finder.all(word, ANYHOW):
            for _, _, after, locate, before in searches:
                match = after.match(text, start + len(word))
                if match and text.endswith(before, 0, start):
                    yield from locate(file, Found(word, start, match.end()))

    def _given(self, file: SourceFile, found: Found) -> Iterator[Statement]:
        """The statement, unless the value that follows the word is a constant."""
        statement, masked = file.module.at(found.end), file.masked
        stops = lexer.separators(masked, found.end, statement.end)
        end = next((at for at in stops if masked[at] not in ":="), statement.end)
        is_signature = isinstance(statement, Scope) and not statement.code.count("Field(")
        if (
            not is_signature
            and not self._is_handed_on(found.word, file.text[found.end : end])
            and _may_vary(masked[found.end : end])
        ):
            yield statement

    def _is_handed_on(self, word: str, value: str) -> bool:
        """`system_prompt=agent.system_prompt`: that field is a sink where it is written."""
        is_own_sink = word == "description" or self.solver.models.kind_of_name(word) == "prompt"
        key = rf"""(\.get\(|\[)["']{word}["'](, ?["']{{2}})?[)\]]"""
        copied = rf"\s*(?!self\.)[\w.]+(\._?{word}|{key})\s*"
        return is_own_sink and bool(re.fullmatch(copied, value))

    def _in_system_message(self, file: SourceFile, found: Found) -> Iterator[Statement]:
        if "system" in file.text[max(found.start - 300, 0) : found.start].lower():
            statement = file.module.at(found.start)
            yield from [statement] if messages.known_as_system(self.solver, statement) else []

    def _whole(self, file: SourceFile, found: Found) -> Iterator[Statement]:
        statement = file.module.at(found.start)
        if found.start < statement.end and not isinstance(statement, Scope):
            yield from [statement] if self._has_variable(statement) else []

    def _keyword(
        self, marks: set[str], kind: str, file: SourceFile, found: Found
    ) -> Iterator[Statement]:
        near = file.text[max(found.start - _LONGEST_CALL, 0) : found.start]
        if not any(mark in near for mark in marks) and not self._renames(file, marks):
            return
        opening = _enclosing_call(file, found.start)
        models = self._models(file, opening) if opening else []
        kinds = {sink.kind for sink in models if found.word in sink.keywords}
        if kinds and (kinds != {"listed"} or shapes.lists_unordered(file.module.at(opening))):
            yield from self._given(file, found)

    def _renames(self, file: SourceFile, marks: set[str]) -> bool:
        names = shapes.aliases(self.solver, file).values()
        return any(mark in f"{name}(" for name in names for mark in marks)

    def _in_dict_call(self, file: SourceFile, found: Found) -> Iterator[Statement]:
        near = file.finder.all("dict", CALLED, max(found.start - _LONGEST_CALL, 0), found.start)
        if near and _enclosing_call(file, found.start):
            yield from self._given(file, found)

    def _call(self, file: SourceFile, found: Found) -> Iterator[Statement]:
        opening = found.end - 1
        models = [sink for sink in self._models(file, opening) if sink.by_position]
        ahead, behind = (
            file.text[opening : opening + _LONGEST_CALL],
            file.text[max(opening - 60, 0) : opening],
        )
        if all(sink.kind == "fills" for sink in models):
            may_hold_one = bool(_FILLS.search(behind))
        else:
            may_hold_one = "**" in ahead or any(sink.positions for sink in models)
        if not models or not may_hold_one or file.masked[opening] != "(":
            return
        keywords, positionals = lexer.arguments(file.masked, opening, file.module.at(opening).end)
        first = min(
            (position for sink in models for position in sink.positions), default=positionals
        )
        if first < positionals or "**" in keywords or any(sink.kind == "fills" for sink in models):
            yield from self._whole(file, found)

    def _models(self, file: SourceFile, opening: int) -> list[CallSink]:
        """The models for the call whose bracket is at `opening`."""
        start = max(file.text.rfind(" ", 0, opening), file.text.rfind("\n", 0, opening)) + 1
        written = _CALLEE.search(file.text, max(start, opening - 100), opening)
        assert written
        name = written[0].rpartition("(")[2].lstrip(")")
        callee = f"?{name}" if name[:1] in "." else name
        return [s for s in shapes.models_for(self.solver, file, callee) if s.kind in self.kinds]

    def _returns(self, file: SourceFile, found: Found) -> Iterator[Statement]:
        statement = file.module.at(found.start)
        while statement.keyword == "@" and statement.index + 1 < len(statement.parent.body):
            statement = statement.parent.body[statement.index + 1]
        if isinstance(statement, Scope) and shapes.builder_kind(self.solver, statement):
            self.solver.syntax.check(statement)
            for returning in statement.mentions("return"):
                if _may_vary(returning.code.removeprefix("return")):
                    yield returning


def _may_vary(code: str) -> bool:
    return bool(_VARIABLE.search(code) or _SET_DISPLAY.search(code))


def _enclosing_call(file: SourceFile, offset: int) -> int:
    """The offset of the bracket of the call that has a keyword at `offset`, or 0."""
    before = file.text[max(offset - 80, 0) : offset]
    if before.rstrip()[-1:] not in "(," and "#" not in before:
        return 0
    return lexer.enclosing(file.masked, file.module.at(offset).start, offset)
