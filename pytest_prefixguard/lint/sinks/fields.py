"""A key, field or constant that is named like a part of a request."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from functools import partial

from pytest_prefixguard.lint.sinks import narrowing, tools
from pytest_prefixguard.lint.sinks.sink import Found, Shape, Sink, Trigger
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.finder import CALLED
from pytest_prefixguard.lint.syntax.outline import Statement
from pytest_prefixguard.lint.syntax.trees import dotted, literal
from pytest_prefixguard.lint.syntax.vocabulary import Vocabulary
from pytest_prefixguard.lint.taint import messages, stores
from pytest_prefixguard.lint.taint.solver import At

_BODY_FIELDS = {
    "system": "prompt",
    "instructions": "prompt",
    "tools": "tools",
    "toolConfig": "tools",
    "messages": "history",
}
_CONVERSATION_KEYS = frozenset({"messages", "contents", "input"})
_REQUEST_KEYS = _CONVERSATION_KEYS | {"model", "modelId", "max_tokens"}
_KNOWN_KEYS = _REQUEST_KEYS | {*_BODY_FIELDS, "temperature", "stream", "top_p", "tool_choice"}
_SCHEMA_KEYS = frozenset({"type", "parameters", "input_schema", "inputSchema", "properties"})
_SCHEMA_FIELDS = ("description", "enum", "required")
_CHANGED = re.compile(r"""(?:["']\s*\])?\s*\+?=(?!=)""")


class DictEntry(Shape):
    """`{"model": ..., "system": ...}`, or `dict(system_prompt=...)`."""

    nodes = (cst.Dict, cst.Call)

    def triggers(self, vocabulary: Vocabulary) -> Iterator[Trigger]:
        given = partial(narrowing.given_value, self.solver)
        for word, kind in narrowing.named_words(self.solver, vocabulary).items():
            if kind in ("prompt", "key"):
                yield Trigger(word, kind, narrowing.KEY, given)
        for word, kind in (_BODY_FIELDS | dict.fromkeys(_SCHEMA_FIELDS, "description")).items():
            yield Trigger(word, kind, narrowing.KEY, given)
            yield Trigger(word, kind, narrowing.KEYWORD, self._in_dict_call)

    def _in_dict_call(self, found: Found) -> Iterator[Statement]:
        start = max(found.start - narrowing.LONGEST_CALL, 0)
        near = found.file.finder.all("dict", CALLED, start, found.start)
        if near and narrowing.enclosing_call(found):
            yield from narrowing.given_value(self.solver, found)

    def match(self, node: cst.Dict | cst.Call, at: At) -> Iterator[Sink]:
        named = _entries(node)
        is_request = not _REQUEST_KEYS.isdisjoint(named) or {"system", "tools"} <= named.keys()
        is_schema = not _SCHEMA_KEYS.isdisjoint(named)
        for key, value in named.items():
            kind = self.models.kind_of_name(key)
            if kind in ("key", "prompt") and "." not in key:  # with a dot, it is a span's attribute
                yield Sink(kind, value, at, f"`{key}`", True, field=key if kind == "prompt" else "")
            elif key in _BODY_FIELDS and is_request:
                # Saved sessions and status reports have a model and messages too, among much else.
                if key != "messages" or ("model" in named and _is_mostly_a_request(named)):
                    label, doubt = f"`{key}` of a request", _doubt(named)
                    yield Sink(_BODY_FIELDS[key], value, at, label, doubt=doubt)
            elif is_schema and key in _SCHEMA_FIELDS and tools.is_about_tools(at.statement):
                yield Sink("description", value, at, f"`{key}` of a tool's schema", True)


def _doubt(keys: Collection[str]) -> str:
    """A row of settings has a model and tools too. A real call of it is a sink of its own."""
    known = _KNOWN_KEYS.intersection(keys)
    is_sure = known & _CONVERSATION_KEYS or len(known) == len(keys)
    is_sure = is_sure or (len(known) > 2 and _is_mostly_a_request(keys))
    return "" if is_sure else "only its keys say that this dict is a request"


def _entries(node: cst.Dict | cst.Call) -> dict[str, cst.BaseExpression]:
    if isinstance(node, cst.Dict):
        return {key: e.value for e in node.elements if (key := literal(getattr(e, "key", None)))}
    arguments = node.args if dotted(node.func) == "dict" else ()
    return {arg.keyword.value: arg.value for arg in arguments if arg.keyword}


def _is_mostly_a_request(keys: Collection[str]) -> bool:
    return 2 * len(_KNOWN_KEYS.intersection(keys)) > len(keys)


class AssignedField(Shape):
    """`self.system_prompt = ...`, `kwargs["tools"] = ...`, or a tool's `description = ...`."""

    nodes = (cst.Assign, cst.AnnAssign, cst.AugAssign)

    def triggers(self, vocabulary: Vocabulary) -> Iterator[Trigger]:
        """An assignment to a key is found by the triggers of `DictEntry`."""
        given = partial(narrowing.given_value, self.solver)
        for word, kind in narrowing.named_words(self.solver, vocabulary).items():
            if kind in ("prompt", "key"):
                yield Trigger(word, kind, narrowing.ASSIGNED, given)
        for word in sorted({*self.models.tool_fields} - {"tools", "function"}):
            before = ("\n", "self.")
            yield Trigger(word, "description", narrowing.ASSIGNED, given, before, tools.TOOL_CLASS)
        yield Trigger("__doc__", "description", narrowing.ASSIGNED, given)
        yield Trigger("content", "prompt", _CHANGED, self._in_system_message, ('"', "'", "."))

    def _in_system_message(self, found: Found) -> Iterator[Statement]:
        if "system" in found.file.text[max(found.start - 1000, 0) : found.start].lower():
            statement = found.file.module.at(found.start)
            if messages.known_as_system(self.solver, statement):
                yield statement

    def match(self, node: cst.CSTNode, at: At) -> Iterator[Sink]:
        in_function = at.statement.scope.keyword == "def"
        for root, written in stores.stores_of(self.solver, at.statement).items():
            for store in written:
                if store.value is None or (in_function and not store.steps):
                    continue
                kind, label = self._kind_and_label((root, *store.steps), at.statement)
                name = (root, *store.steps)[-1]
                field = name if self.models.kind_of_name(name) == "prompt" else ""
                if kind:
                    yield Sink(kind, store.value, at, label, True, store.unpacked, field=field)

    def _kind_and_label(self, target: tuple[str, ...], statement: Statement) -> tuple[str, str]:
        models, scope = self.models, statement.scope
        root, name, label = target[0], target[-1], f"`{'.'.join(target)}`"
        owner = scope if scope.keyword == "class" else scope.scope
        is_tools_own = tools.is_tool_class(owner) and (target == ("self", name) or scope is owner)
        is_body = len(target) == 2 and models.body_name.match(root) and not models.is_report(root)
        if (kind := models.kind_of_name(name)) in ("prompt", "key"):
            return kind, label
        if name in _BODY_FIELDS and is_body:
            return _BODY_FIELDS[name] if "[" in statement.code.partition("=")[0] else "", label
        if name == "content" and root in messages.known_as_system(self.solver, statement):
            return "prompt", "a system message"
        if is_tools_own and name in models.tool_fields and name != "tools":
            return "description", f"`{name}` of the tool {owner.name}"
        if name in (*_SCHEMA_FIELDS, "__doc__") and tools.writes_a_schema(statement):
            return "description", f"`{name}` of a tool's schema"
        return "", ""
