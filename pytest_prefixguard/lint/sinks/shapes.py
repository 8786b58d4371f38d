"""The places where a value enters a cached prefix."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from pytest_prefixguard.lint.models import CallSink
from pytest_prefixguard.lint.sinks import placement
from pytest_prefixguard.lint.syntax.finder import CALLED
from pytest_prefixguard.lint.syntax.outline import Scope, Statement
from pytest_prefixguard.lint.syntax.source import SourceFile
from pytest_prefixguard.lint.syntax.trees import dotted, literal, walk
from pytest_prefixguard.lint.taint import (
    call_graph,
    callers,
    messages,
    stores,
)
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.answers import Defined
from pytest_prefixguard.lint.taint.solver import At, Call, Solver, fact

_REQUEST_KEYS = frozenset({"model", "messages", "modelId", "contents", "input", "max_tokens"})
BODY_FIELDS = {
    "system": "prompt",
    "instructions": "prompt",
    "tools": "tools",
    "toolConfig": "tools",
    "messages": "history",
}
_SCHEMA_KEYS = frozenset({"type", "parameters", "input_schema", "inputSchema", "properties"})
SCHEMA_FIELDS = frozenset({"description", "enum", "required"})
_ALIAS = re.compile(r"import (?:\(\s*)?(?:\w++,\s*)*+(\w++) as (\w+)")
UNORDERED = ("set", "glob", "rglob", "iterdir", "listdir", "scandir", "as_completed")
_ANOTHER_CLASS = re.compile(r"Self|\w*(Agent|State|Session|Builder)")
_KEEPS_HISTORY = re.compile("Context|Memory|Session|History|Conversation|Chat|Agent")
_REPORTS = re.compile("(?i)snapshot|event|telemetry|metric|stats|status|attribute|span|trace|log_")
_ONLY_MEASURES = re.compile(r"fingerprint|checksum|_hash|count_\w*tokens|token_count|estimate")
_RECORD = re.compile(r"class\s+\w+\s*(\(\s*[\w.]*(BaseModel|NamedTuple|TypedDict)[^)]*\))?\s*:")
_ABOUT_TOOLS = re.compile("tool|function.?call", re.IGNORECASE)


class Kind(NamedTuple):
    role: str  # what the value is used as
    target: str


KINDS = {
    "prompt": Kind(q.TEXT, "the system prompt"),
    "fills": Kind(q.TEXT, "the system prompt"),
    "description": Kind(q.TEXT, "a tool definition"),
    "tools": Kind(q.TOOLS, "the tool definitions"),
    "listed": Kind(q.TOOLS, "the tool definitions"),
    "history": Kind(q.HISTORY, "the history that is sent"),
    "key": Kind(
        q.TEXT,
        "the cache key",
    ),
}


class Sink(NamedTuple):
    kind: str  # a key of [calls] in models/sinks.toml
    value: cst.BaseExpression
    at: At
    label: str
    by_name: bool = False  # only its name says that it is one
    path: tuple[str, ...] = ()  # the part of `value` that enters
    covered: bool = False  # a breakpoint follows it
    field: str = ""  # the field, key or constant whose name alone makes it one
    doubt: str = ""  # why its findings have low confidence


def sinks_in(solver: Solver, statement: Statement) -> Iterator[Sink]:
    if _ONLY_MEASURES.search(statement.scope.name):
        return
    late: set[cst.CSTNode] = set()
    for node, at in callers.nodes(At(solver, statement)):
        if type(node) is cst.List or type(node) is cst.BinaryOperation:
            late.update(placement.after_history(node))
        elif node in late:
            continue
        elif type(node) is cst.Call:
            yield from _arguments(node, at)
            named = {arg.keyword.value: arg.value for arg in node.args if arg.keyword}
            values = [arg.value for arg in node.args if not arg.keyword]
            if "role" in named or "message" in dotted(node.func).lower():
                yield from _message(named, values, at)
            if dotted(node.func) == "dict":
                yield from _entries(named, at)
        elif type(node) is cst.Dict:
            pairs = [(literal(getattr(e, "key", None)), e.value) for e in node.elements]
            named = {key: value for key, value in pairs if key}
            yield from _message(named, [], at)
            yield from _entries(named, at)
        elif type(node) is cst.Tuple and len(node.elements) == 2:
            if literal(node.elements[0].value) in ("system", "developer") and _about_messages(at):
                yield Sink("prompt", node.elements[1].value, at, "a system message")
        elif type(node) in (cst.Assign, cst.AnnAssign, cst.AugAssign):
            yield from _assigned(at)
        elif type(node) is cst.Return and node.value:
            yield from _returned(node.value, at)


def _about_messages(at: At) -> bool:
    return bool(re.search("message|prompt|invoke", at.statement.scope.file.masked, re.IGNORECASE))


def models_for(solver: Solver, file: SourceFile, callee: str) -> list[CallSink]:
    """The models of a callee as `file` writes it, perhaps under an alias."""
    name = aliases(solver, file).get(callee, callee)
    models = solver.models.sinks_of(name)
    return [m for m in models if m.package is None or file.has_word(m.package)]


@fact
def aliases(solver: Solver, file: SourceFile) -> dict[str, str]:
    return {alias: name for name, alias in _ALIAS.findall(file.text)}


def _arguments(node: cst.Call, at: At) -> Iterator[Sink]:
    call = call_graph.call_of(node, at)
    written = dotted(call.func)
    models = models_for(at.solver, at.statement.file, written)
    if re.match(r"(self\.)?_?(log|logger|logging|span|tracer)\b", written):
        return
    if written.rpartition(".")[2] == "Field" and not _describes_arguments(at.statement):
        return
    if "Message" in written and placement.joins_a_running_history(at.statement):
        return
    callee = ".".join(written.split(".")[-2:]).lstrip("?.")
    if any(model.kind == "fills" for model in models) and call.args:
        yield Sink("fills", node, at, f"a system message that {callee}() fills in")
    for position, arg in enumerate(call.args):
        for model in (model for model in models if model.kind != "fills"):
            if arg.star and not at.solver.models.takes_request(written):
                continue
            if model.kind == "listed" and (
                _REPORTS.search(callee) or not lists_unordered(at.statement)
            ):
                continue
            for name, path in _entering(model, position, arg):
                label = f"`{name}` of {callee}()" if name else f"{callee}()"
                covered = _has_later_breakpoint(call.args, arg)
                by_name = model.callee == "*"
                field = name if by_name and _makes_a_record(call) else ""
                yield Sink(model.kind, arg.value, at, label, by_name, path, covered, field)


def _makes_a_record(call: Call) -> bool:
    """Whether the callee is a class of the project that only keeps what it is given."""
    if not dotted(call.func).rpartition(".")[2][:1].isupper():
        return False
    callees = call_graph.callees(call)
    return bool(callees) and all(
        isinstance(callee, Defined)
        and _RECORD.fullmatch(callee.scope.code)
        and not callee.scope.mentions("__init__")
        for callee in callees
    )


def lists_unordered(statement: Statement) -> bool:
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


def _message(
    named: dict[str, cst.BaseExpression], values: list[cst.BaseExpression], at: At
) -> Iterator[Sink]:
    role = named.get("role")
    if role is None and values and (literal(values[0]) or "role" in dotted(values[0]).lower()):
        role, *values = values
    if messages.role_of(role) == "system" and not placement.joins_a_running_history(at.statement):
        contents = [named[key] for key in ("content", "parts", "text", "blocks") if key in named]
        for value in contents or values[:1]:
            yield Sink("prompt", value, at, "a system message")


def _entries(named: dict[str, cst.BaseExpression], at: At) -> Iterator[Sink]:
    is_request = not _REQUEST_KEYS.isdisjoint(named) or {"system", "tools"} <= named.keys()
    is_schema = not _SCHEMA_KEYS.isdisjoint(named) and _about_tools(at.statement)
    for key, value in named.items():
        kind = at.solver.models.kind_of_name(key)
        if kind in ("key", "prompt") and "." not in key:  # with a dot, it is a span's attribute
            yield Sink(kind, value, at, f"`{key}`", True, field=key if kind == "prompt" else "")
        elif key in BODY_FIELDS and (
            is_request if key != "messages" else _is_only_a_request(named)
        ):
            is_sure = len(named.keys() & {*_REQUEST_KEYS, *BODY_FIELDS}) > 2 or len(named) == 2
            field = "" if is_sure or "messages" in named else key
            yield Sink(BODY_FIELDS[key], value, at, f"`{key}` of a request", field=field)
        elif is_schema and key in SCHEMA_FIELDS:
            yield Sink("description", value, at, f"`{key}` of a tool's schema", True)


def _is_only_a_request(named: dict[str, cst.BaseExpression]) -> bool:
    """Saved sessions and status reports have a model and messages too, among much else."""
    known = {*_REQUEST_KEYS, *BODY_FIELDS, "temperature", "stream", "top_p", "tool_choice"}
    return "model" in named and 2 * len(known & named.keys()) > len(named)


def _about_tools(statement: Statement) -> bool:
    scope = statement.scope
    around = scope.file.text[scope.start : scope.stop] if scope.keyword == "def" else statement.text
    return bool(_ABOUT_TOOLS.search(f"{scope.file.path.name} {scope.scope.name} {around}"))


def _assigned(at: At) -> Iterator[Sink]:
    models, scope = at.solver.models, at.statement.scope
    owner = scope if scope.keyword == "class" else scope.scope
    in_tool = _is_tool(owner)
    for root, written in stores.stores_of(at.solver, at.statement).items():
        for store in written:
            name = store.steps[-1] if store.steps else root
            if store.value is None or (scope.keyword == "def" and not store.steps):
                continue
            kind, label = "", f"`{'.'.join((root, *store.steps))}`"
            own_field = (store.steps == (name,) and root == "self") or scope is owner
            if models.kind_of_name(name) in ("prompt", "key"):
                kind = models.kind_of_name(name)
            elif name in BODY_FIELDS and len(store.steps) == 1 and _is_a_body(at.solver, root):
                kind = BODY_FIELDS[name] if "[" in at.statement.code.partition("=")[0] else ""
            elif name == "content" and root in messages.known_as_system(at.solver, at.statement):
                kind, label = "prompt", "a system message"
            elif in_tool and own_field and name in models.tool_fields and name != "tools":
                kind, label = "description", f"`{name}` of the tool {owner.name}"
            elif name in (*SCHEMA_FIELDS, "__doc__") and _is_schema_part(at.statement):
                kind, label = "description", f"`{name}` of a tool's schema"
            if kind:
                field = name if models.kind_of_name(name) == "prompt" else ""
                yield Sink(kind, store.value, at, label, True, store.unpacked, field=field)


def _is_a_body(solver: Solver, name: str) -> bool:
    return bool(solver.models.body_name.match(name)) and not _REPORTS.search(name)


def _is_tool(scope: Scope) -> bool:
    return scope.keyword == "class" and bool(re.search(r"Tool\b", scope.code))


def _is_schema_part(statement: Statement) -> bool:
    target = statement.text.partition("=")[0]
    if "__doc__" in target:
        return bool(_ABOUT_TOOLS.search(statement.file.text))
    return bool(re.search("schema|param|propert", target)) and _about_tools(statement)


def _describes_arguments(statement: Statement) -> bool:
    """Whether a `Field` here is a tool's argument, rather than any model's."""
    if isinstance(statement, Scope):
        return statement.decorated(r"\w*tool\w*|kernel_function")
    is_arguments = re.search("(Input|Args|Arguments|Params|Schema)$", statement.scope.name)
    return bool(is_arguments and _ABOUT_TOOLS.search(statement.file.text)) or (
        "create_model(" in statement.code and _about_tools(statement)
    )


def _returned(value: cst.BaseExpression, at: At) -> Iterator[Sink]:
    scope = at.statement.scope
    if kind := builder_kind(at.solver, scope):
        if isinstance(value, cst.Tuple):  # only the part that is named like a prompt
            word = {"prompt": "system", "history": "messages"}.get(kind, kind)
            parts = [e.value for e in value.elements if word in dotted(e.value).lower()]
            value = (parts or [value.elements[0].value])[0] if value.elements else value
        returns = scope.file.masked[slice(*scope.returns)] if scope.returns else ""
        if scope.name.endswith("get_messages") and not _KEEPS_HISTORY.search(scope.scope.name):
            return
        if kind in ("tools", "history") and re.match(r"\s*str\b", returns):
            return
        if re.match(r"\s*(frozen)?[Ss]et\b", returns):
            return
        if kind == "prompt" and _ANOTHER_CLASS.fullmatch(returns.strip(" `'\"")):
            return  # it stores the prompt, and gives back its owner
        yield Sink(kind, value, at, f"the result of {scope.name}()", True)
        if kind == "history":
            yield Sink(kind, value, at, f"the result of {scope.name}()", True, ("messages",))


def builder_kind(solver: Solver, scope: Scope) -> str:
    """What a function returns, as far as its name and decorators tell."""
    models, name = solver.models, scope.name
    for decorator, kind in models.builder_decorators.items():
        if scope.decorated(decorator):
            return kind
    if scope.keyword == "def" and (kind := models.kind_of_name(name)):
        return kind
    in_tool = _is_tool(scope.scope)
    return "description" if in_tool and name in models.tool_fields and name != "tools" else ""
