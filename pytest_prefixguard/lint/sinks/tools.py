"""Whether code defines a tool, as far as its surroundings tell."""

from __future__ import annotations

import re

from pytest_prefixguard.lint.syntax.outline import Scope, Statement

TOOL_CLASS = re.compile(rb"Tool\s*[():,\[]")

_ABOUT_TOOLS = re.compile("tool|function.?call", re.IGNORECASE)


def is_tool_class(scope: Scope) -> bool:
    return scope.keyword == "class" and bool(re.search(r"Tool\b", scope.code))


def is_tool_function(scope: Scope) -> bool:
    return scope.decorated(r"\w*tool|tool_plain|kernel_function")


def is_about_tools(statement: Statement) -> bool:
    scope = statement.scope
    around = scope.file.text[scope.start : scope.stop] if scope.keyword == "def" else statement.text
    return bool(_ABOUT_TOOLS.search(f"{scope.file.path.name} {scope.scope.name} {around}"))


def writes_a_schema(statement: Statement) -> bool:
    target = statement.text.partition("=")[0]
    if "__doc__" in target:
        return bool(_ABOUT_TOOLS.search(statement.file.text))
    return bool(re.search("schema|param|propert", target)) and is_about_tools(statement)


def describes_arguments(statement: Statement) -> bool:
    """Whether a `Field` here is a tool's argument, rather than any model's."""
    if isinstance(statement, Scope):
        return statement.decorated(r"\w*tool\w*|kernel_function")
    is_arguments = re.search("(Input|Args|Arguments|Params|Schema)$", statement.scope.name)
    return bool(is_arguments and _ABOUT_TOOLS.search(statement.file.text)) or (
        "create_model" in statement.code and is_about_tools(statement)
    )
