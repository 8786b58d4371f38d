"""Which names a statement may write, judged from its text, so that few statements are parsed."""

from __future__ import annotations

import re
from typing import NamedTuple

from pytest_prefixguard.lint.resolve.project import imports
from pytest_prefixguard.lint.syntax.outline import Scope, Statement
from pytest_prefixguard.lint.taint.solver import Solver, fact

_CHAIN = r"(?<![\w.])(\w+)(?:\(\))?(?:\.(\w+))?"
_BEFORE_A_BRACKET = re.compile(r"(?<=[\w\])]) +(?=[(\[])")
_ROOTS = re.compile(_CHAIN)
_WHOLE_ARGUMENTS = re.compile(rf"[(,=]\s*{_CHAIN}[\w.]*\s*(?=[,)])")
_BARE_NAMES = re.compile(r"(?<![\w.])(\w+)(?![\w.\[(])")
_SUBSCRIPTS = re.compile(r"(?<=[\w\])])\[[^\[\]]*\]")
_NEXT_TARGET = re.compile(r"\s*([\w.]+(?:\[[^\]=]*\])*)\s*=(?!=)")
_LOGS = re.compile(r"[\w.]+\.(debug|info|warning|warn|error|exception|critical)\s*\(")
_KEYED = re.compile(r"""(\w+)\[["']([^\W\d]\w*)["']\]""")
_PRINTED_TO = re.compile(rf"\bfile\s*=\s*{_CHAIN}")
_NAMES_A_PART = re.compile(
    r"(?:(\w+)\s*=\s*|for\s+(\w+)\s+in\s+)(\w+)(?:\.\w+|\[\s*`+\s*\])*(?:\.values\(\s*\))?\s*:?"
)
_EDITS = re.compile(
    r"\w+(?:\.\w+| *\[[^\]]*\])*(?:\s*\+?=(?!=)|\.(?:append|extend|update|insert)\s*\()"
)
_WALRUS = re.compile(r"(\w+)\s*:=")
_ALIASES = re.compile(r"\bas\s+(\w+|\([^()]*\))")


class Targets(NamedTuple):
    bound: frozenset[str]  # names that get a new value
    changed: frozenset[tuple[str, str]]  # (name, its first attribute or "")
    holder: str  # the name of which it may bind a part


@fact
def targets_of(solver: Solver, statement: Statement) -> Targets:
    code, keyword = statement.code, statement.keyword
    bound = _WALRUS.findall(code) if ":=" in code else []
    changed: list[tuple[str, str]] = []
    left = ""
    if isinstance(statement, Scope):
        bound = [statement.name]
    elif keyword in ("import", "from"):
        bound = list(imports(statement))
    elif keyword == "for":
        left = re.split(r"\bin\b", code, maxsplit=1)[0]
    elif keyword in ("with", "except"):
        left = ",".join(_ALIASES.findall(code))
    elif keyword == "del":
        changed = _ROOTS.findall(_SUBSCRIPTS.sub("[]", code))
    elif not keyword:
        if " (" in code or " [" in code:
            code = _BEFORE_A_BRACKET.sub("", code)
        left, equals, _ = code.partition("=")
        is_call = left.count("(") > left.count(")") or (not equals and code.rstrip()[-1] == ")")
        if is_call:
            left = ""
            code = code.removeprefix("await").lstrip()
            if code.startswith("print("):
                changed = _PRINTED_TO.findall(code)
            elif not _LOGS.match(code) and (receiver := _ROOTS.match(code)):
                name, attribute = receiver.groups("")
                callee = code.partition("(")[0].rstrip().rpartition(".")[2]
                is_own = (
                    solver.project.words.defines(callee)
                    and callee not in solver.models.common_methods
                )
                if is_own or callee in ("shuffle", "setattr", "__init__", *solver.models.invokers):
                    changed = _WHOLE_ARGUMENTS.findall(code)
                if name == "super":
                    changed.append(("self", ""))
                elif code[receiver.end() : receiver.end() + 1] != "(":
                    changed.append((name, attribute))
                elif attribute and name != "self":
                    changed.append((name, ""))
        else:
            position = len(left) + 1
            left = _SUBSCRIPTS.sub("[]", left).partition(":")[0] if equals or ":" in left else ""
            while further := _NEXT_TARGET.match(code, position):
                left, position = f"{left},{further[1]}", further.end()
    if left:
        bound += _BARE_NAMES.findall(left)
        changed = _ROOTS.findall(left)
    if (
        (keyed := _KEYED.match(statement.text))
        and (keyed[1], "") in changed
        and keyed[1] not in bound
    ):
        changed = [pair for pair in changed if pair != (keyed[1], "")] + [(keyed[1], keyed[2])]
    part = _NAMES_A_PART.fullmatch(statement.code) if bound else None
    return Targets(frozenset(bound), frozenset(changed), part[3] if part else "")


@fact
def edits_through(solver: Solver, statement: Statement, name: str) -> tuple[str, list[Statement]]:
    """Of `part = name[...]` or `for part in name`: `part`, and the statements that then edit it."""
    match = _NAMES_A_PART.fullmatch(statement.code)
    if not match or match[3] != name or (alias := match[1] or match[2]) == name:
        return "", []
    edits = []
    for later in statement.scope.mentions(alias):
        if later.start > statement.start:
            bound, changed, _ = targets_of(solver, later)
            if alias in bound or (match[2] and later.start > statement.stop):
                break
            if _EDITS.match(later.code) and any(root == alias for root, _ in changed):
                edits.append(later)
    return alias, edits


def may_write(solver: Solver, statement: Statement, name: str, attribute: str) -> bool:
    """Whether `statement` may write `name.attribute`, or with "" any part of `name`."""
    bound, changed, holder = targets_of(solver, statement)
    if name in bound or (name, "") in changed or (name, attribute) in changed:
        return True
    if not attribute and any(root == name for root, _ in changed):
        return True
    return holder == name and bool(edits_through(solver, statement, name)[1])
