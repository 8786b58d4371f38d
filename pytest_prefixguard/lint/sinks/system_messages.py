"""A message that is written out with the system's role: `{"role": "system", "content": ...}`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pytest_prefixguard.lint.sinks import narrowing, placement, requests
from pytest_prefixguard.lint.sinks.sink import Shape, Sink, Trigger
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.trees import dotted, literal
from pytest_prefixguard.lint.syntax.vocabulary import Vocabulary
from pytest_prefixguard.lint.taint.solver import At

_ROLE_FIELD = re.compile(r"""["']?\s*[=:]\s*[^,\n]*(?i:system|developer)""")
_ROLE_FIRST = re.compile(r"""["']?\s*,""")
_POSTS = re.compile(r"_?(add|append|update|upsert|send|emit|post|push|record|publish)")
_STARTS = re.compile("(?i)init|start|setup|create|new|reset|build|prompt|system|instruction|main")
_ABOUT_MESSAGES = re.compile("message|prompt|invoke", re.IGNORECASE)


class SystemMessage(Shape):
    nodes = (cst.Call, cst.Dict, cst.Tuple)

    def triggers(self, vocabulary: Vocabulary) -> Iterator[Trigger]:
        yield Trigger("role", "prompt", _ROLE_FIELD, narrowing.whole_statement)
        for word in ("system", "developer", "SYSTEM", "DEVELOPER"):
            yield Trigger(word, "prompt", _ROLE_FIRST, narrowing.whole_statement, ('"', "'", "."))

    def match(self, node: cst.Call | cst.Dict | cst.Tuple, at: At) -> Iterator[Sink]:
        role, contents = requests.message_parts(self.solver, node)
        if role == "system" and _is_ours(node, at):
            sinks = (
                Sink("prompt", content, at, "a system message", doubt=_doubt(node, content, at))
                for content in contents
            )
            yield from placement.in_the_prefix(sinks, node, at)


def _doubt(node: cst.CSTNode, content: cst.CSTNode, at: At) -> str:
    """`session.add_message(role="system", ...)` in a handler joins a conversation under way."""
    if not isinstance(node, cst.Call) or not isinstance(node.func, cst.Attribute):
        return ""
    names = f"{at.statement.scope.name} {dotted(content)}"
    is_posted = _POSTS.match(node.func.attr.value) and at.statement.scope.keyword == "def"
    is_notice = (
        is_posted
        and not _STARTS.search(names)
        and not requests.calls_a_model(at.solver, at.statement)
    )
    return "it seems to be a notice in a conversation under way" if is_notice else ""


def _is_ours(node: cst.Call | cst.Dict | cst.Tuple, at: At) -> bool:
    if isinstance(node, cst.Tuple):
        is_role = literal(node.elements[0].value) in ("system", "developer")
        return is_role and bool(_ABOUT_MESSAGES.search(at.statement.file.masked))
    # A class such as `SystemMessage` is in the models, and so is a `CallArgument`.
    return isinstance(node, cst.Dict) or not dotted(node.func).endswith(requests.SYSTEM_CLASSES)
