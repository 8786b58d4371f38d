"""The result of a function that is named or decorated as a builder: `build_system_prompt()`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pytest_prefixguard.lint.sinks import narrowing, placement, requests, tools
from pytest_prefixguard.lint.sinks.sink import Found, Shape, Sink, Trigger
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import Scope, Statement
from pytest_prefixguard.lint.syntax.trees import dotted
from pytest_prefixguard.lint.syntax.vocabulary import Vocabulary
from pytest_prefixguard.lint.taint.solver import At

_PARAMETERS = re.compile(r"\s*[(\[]")
_DECORATES = re.compile(r"[ \t]*(?:[(#][^\n]*)?\s*\n\s*(?:[@#]|def\s|async\s)")
_ANOTHER_CLASS = re.compile(r"Self|\w*(Agent|State|Session|Builder)")
_ABOUT_MODELS = re.compile(r"role|(?i:llm)|Message\b|[Hh]istory|[Mm]emory")
_KEEPS_HISTORY = re.compile("Context|Memory|Session|History|Conversation|Chat|Agent")


class BuilderResult(Shape):
    nodes = (cst.Return,)

    def triggers(self, vocabulary: Vocabulary) -> Iterator[Trigger]:
        for word, kind in narrowing.named_words(self.solver, vocabulary).items():
            yield Trigger(word, kind, _PARAMETERS, self._returns, ("def",))
        for word, kind in self.models.builder_decorators.items():
            yield Trigger(word, kind, _DECORATES, self._returns, ("@", "."))
        for word in sorted({*self.models.tool_fields} - {"tools", "function"}):
            yield Trigger(
                word, "description", _PARAMETERS, self._returns, ("def",), tools.TOOL_CLASS
            )

    def _returns(self, found: Found) -> Iterator[Statement]:
        statement = found.file.module.at(found.start)
        while statement.keyword == "@" and statement.index + 1 < len(statement.parent.body):
            statement = statement.parent.body[statement.index + 1]
        if isinstance(statement, Scope) and self._kind_of(statement):
            self.solver.syntax.check(statement)
            for returning in statement.mentions("return"):
                if narrowing.may_vary(returning.code.removeprefix("return")):
                    yield returning

    def match(self, node: cst.Return, at: At) -> Iterator[Sink]:
        scope, value = at.statement.scope, node.value
        kind = self._kind_of(scope)
        if not kind or value is None or _returns_something_else(scope, kind):
            return
        if isinstance(value, cst.Tuple) and value.elements:  # only the part that is named so
            word = {"prompt": "system", "history": "messages"}.get(kind, kind)
            parts = [e.value for e in value.elements if word in dotted(e.value).lower()]
            value = (parts or [value.elements[0].value])[0]
        sink = Sink(kind, value, at, f"the result of {scope.name}()", True)
        if kind == "history":
            if not _ABOUT_MODELS.search(scope.file.text):
                sink = sink._replace(doubt="nothing in its file is about a model's messages")
            yield from (sink, sink._replace(path=("messages",)))
        elif requests.message_parts(self.solver, value)[0] == "system":
            yield from placement.in_the_prefix([sink], value, at)
        else:
            yield sink

    def _kind_of(self, scope: Scope) -> str:
        """What a function returns, as far as its name and decorators tell."""
        for decorator, kind in self.models.builder_decorators.items():
            if scope.decorated(decorator):
                return kind
        if scope.keyword == "def" and (kind := self.models.kind_of_name(scope.name)):
            return kind
        is_field = scope.name in self.models.tool_fields and scope.name != "tools"
        return "description" if is_field and tools.is_tool_class(scope.scope) else ""


def _returns_something_else(scope: Scope, kind: str) -> bool:
    returns = scope.file.masked[slice(*scope.returns)].strip(" `'\"") if scope.returns else ""
    return bool(
        (scope.name.endswith("get_messages") and not _KEEPS_HISTORY.search(scope.scope.name))
        or (kind in ("tools", "history") and re.match(r"str\b", returns))
        or re.match(r"(frozen)?[Ss]et\b", returns)
        or (kind == "prompt" and _ANOTHER_CLASS.fullmatch(returns))  # it gives back its owner
    )
