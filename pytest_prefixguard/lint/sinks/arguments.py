"""An argument of a call that the models list: `client.messages.create(system=...)`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from pytest_prefixguard.lint.models import CallSink
from pytest_prefixguard.lint.sinks import narrowing, placement, tools
from pytest_prefixguard.lint.sinks.sink import Found, Shape, Sink, Trigger
from pytest_prefixguard.lint.syntax import lexer
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.finder import CALLED
from pytest_prefixguard.lint.syntax.outline import SourceFile, Statement
from pytest_prefixguard.lint.syntax.trees import dotted, literal, walk
from pytest_prefixguard.lint.syntax.vocabulary import Vocabulary
from pytest_prefixguard.lint.taint import call_graph
from pytest_prefixguard.lint.taint.answers import Defined
from pytest_prefixguard.lint.taint.solver import At, Call, Solver, fact

UNORDERED = ("set", "glob", "rglob", "iterdir", "listdir", "scandir", "as_completed")

_ALIAS = re.compile(r"import\s+(?:\(\s*)?(?>(?:\w++,\s*)*)(\w++)\s+as\s+(\w+)")
_ANY_METHOD = re.compile(r"\.\w+[ \t]*\(")
_CALLEE = re.compile(r"[\w.()]*$")
_FILLS = re.compile(r"(?i)(prompt|chain|template|runnable|\))\w*\.\w+\s*$")
_LOGGER = re.compile(r"(self\.)?_?(log|logger|logging|span|tracer)\b")
_RECORD = re.compile(r"class\s+\w+\s*(\(\s*[\w.]*(BaseModel|NamedTuple|TypedDict)[^)]*\))?\s*:")


class CallArgument(Shape):
    nodes = (cst.Call,)

    def triggers(self, vocabulary: Vocabulary) -> Iterator[Trigger]:
        calls = self.models.call_sinks
        marks: dict[tuple[str, str], set[str]] = {}
        for sink in calls:
            for word in sorted(sink.keywords):
                marks.setdefault((sink.kind, word), set()).add(sink.mark.removesuffix("("))
        for (kind, word), takers in marks.items():
            yield Trigger(word, kind, narrowing.KEYWORD, partial(self._by_keyword, kind, takers))
        patterns = set[tuple[str, str, bool]]()
        for sink in (sink for sink in calls if sink.by_position):
            is_any_method = sink.ending == "*"
            word = sink.callee.removesuffix(".*").rpartition(".")[2]
            patterns.add((sink.kind, word, is_any_method))
        for kind, pattern, is_any_method in sorted(patterns):
            after = _ANY_METHOD if is_any_method else narrowing.BRACKET
            for word in vocabulary.like(pattern):
                yield Trigger(word, kind, after, partial(self._by_position, kind))

    def _by_keyword(self, kind: str, marks: set[str], found: Found) -> Iterator[Statement]:
        file = found.file
        near = file.text[max(found.start - narrowing.LONGEST_CALL, 0) : found.start]
        if not any(mark in near for mark in marks):
            renamed = _aliases(self.solver, file).values()
            if not any(mark in name for name in renamed for mark in marks):
                return
        opening = narrowing.enclosing_call(found)
        models = self._models_at(file, opening, kind) if opening else []
        if any(found.word in sink.keywords for sink in models) and (
            kind != "listed" or _lists_unordered(file.module.at(opening))
        ):
            yield from narrowing.given_value(self.solver, found)

    def _by_position(self, kind: str, found: Found) -> Iterator[Statement]:
        file, opening = found.file, found.end - 1
        models = [sink for sink in self._models_at(file, opening, kind) if sink.by_position]
        positions = [position for sink in models for position in sink.positions]
        if kind == "fills":
            may_hold_one = bool(_FILLS.search(file.text[max(opening - 60, 0) : opening]))
        else:
            ahead = file.text[opening : opening + narrowing.LONGEST_CALL]
            may_hold_one = bool(positions) or "**" in ahead
        if not models or not may_hold_one or file.masked[opening] != "(":
            return
        keywords, positionals = lexer.arguments(file.masked, opening, file.module.at(opening).end)
        if kind == "fills" or "**" in keywords or any(at < positionals for at in positions):
            yield from narrowing.whole_statement(found)

    def _models_at(self, file: SourceFile, opening: int, kind: str) -> list[CallSink]:
        """The models for the call whose bracket is at `opening`."""
        ahead = file.text[max(opening - 100, 0) : opening].rstrip(" \t")
        written = _CALLEE.search(ahead, max(ahead.rfind(" "), ahead.rfind("\n")) + 1)
        assert written
        name = written[0].rpartition("(")[2].lstrip(")")
        callee = f"?{name}" if name[:1] in "." else name
        return [sink for sink in self._models_for(file, callee) if sink.kind == kind]

    def _models_for(self, file: SourceFile, callee: str) -> list[CallSink]:
        """The models of a callee as `file` writes it, perhaps under an alias."""
        models = self.models.sinks_of(_aliases(self.solver, file).get(callee, callee))
        return [m for m in models if m.package is None or file.has_word(m.package)]

    def match(self, node: cst.Call, at: At) -> Iterator[Sink]:
        call = call_graph.call_of(node, at)
        written = dotted(call.func)
        if written.rpartition(".")[2] == "Field" and not tools.describes_arguments(at.statement):
            return
        sinks = self._arguments(call, written)
        is_message = "Message" in written or written.endswith("from_system")
        yield from placement.in_the_prefix(sinks, node, at) if is_message else sinks

    def _arguments(self, call: Call, written: str) -> Iterator[Sink]:
        at, callee = call.at, ".".join(written.split(".")[-2:]).lstrip("?.")
        models = self._models_for(at.statement.file, written)
        if _LOGGER.match(written):
            models = [model for model in models if model.callee != "*"]
        if any(model.kind == "fills" for model in models) and call.args:
            assert isinstance(call.node, cst.Call)
            yield Sink("fills", call.node, at, f"a system message that {callee}() fills in")
        for position, arg in enumerate(call.args):
            if arg.star and not self.models.takes_request(written):
                continue
            for model in (model for model in models if model.kind != "fills"):
                for name, path in _entering(model, position, arg):
                    if model.kind == "listed" and (
                        self.models.is_report(callee) or not _lists_unordered(at.statement)
                    ):
                        continue
                    label = f"`{name}` of {callee}()" if name else f"{callee}()"
                    covered = _has_later_breakpoint(call.args, arg)
                    by_name = model.callee == "*"
                    field = name if by_name and _makes_a_record(call) else ""
                    yield Sink(model.kind, arg.value, at, label, by_name, path, covered, field)


@fact
def _aliases(solver: Solver, file: SourceFile) -> dict[str, str]:
    return {alias: name for name, alias in _ALIAS.findall(file.text)}


def _makes_a_record(call: Call) -> bool:
    """Whether the callee is a class of the project that only keeps what it is given."""
    if not dotted(call.func).rpartition(".")[2].lstrip("_")[:1].isupper():
        return False
    callees = call_graph.callees(call)
    return bool(callees) and all(
        isinstance(callee, Defined)
        and _RECORD.fullmatch(callee.scope.code)
        and not callee.scope.mentions("__init__")
        for callee in callees
    )


def _lists_unordered(statement: Statement) -> bool:
    file, start = statement.file, statement.scope.start
    found = (at for name in UNORDERED for at in file.finder.all(name, CALLED, start, statement.end))
    return any(file.masked[at].isalpha() for at in found)


def _entering(model: CallSink, position: int, arg: cst.Arg) -> list[tuple[str, tuple[str, ...]]]:
    if arg.keyword:
        return [(arg.keyword.value, ())] if arg.keyword.value in model.keywords else []
    if arg.star == "**" and model.callee != "*":
        return [(keyword, (keyword,)) for keyword in sorted(model.keywords)]
    return [("", ())] if position in model.positions and not arg.star else []


def _has_later_breakpoint(args: tuple[cst.Arg, ...], own: cst.Arg) -> bool:
    later = [a for a in args if a.keyword and a.keyword.value in ("messages", "cache_control")]
    return any(
        "cache_control" in (literal(node), getattr(getattr(node, "keyword", None), "value", None))
        for arg in later
        if arg is not own
        for node in walk(arg)
    )
