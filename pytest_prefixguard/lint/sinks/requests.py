"""What the code around a sink shows of the request that it goes into."""

from __future__ import annotations

import re

from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.finder import ANYHOW
from pytest_prefixguard.lint.syntax.outline import Scope, Statement
from pytest_prefixguard.lint.syntax.trees import children, dotted, literal, walk
from pytest_prefixguard.lint.taint import messages
from pytest_prefixguard.lint.taint.solver import Solver, fact

SYSTEM_CLASSES = ("SystemMessage", "DeveloperMessage")

_CALLEE = re.compile(r"([\w.]+)\s*\(")
_KEYWORD = re.compile(r"[(,]\s*(\w+)\s*=(?!=)")
_MAKES_A_REQUEST = re.compile(
    r"""["'](?:system|developer|instructions)["']|System(?:Message|Prompt)|\.SYSTEM\b|\.post\("""
    r"|[(,]\s*(?:system\w*|instructions?)\s*=(?!=)"
)
_ASKS_ONCE = re.compile(
    "(?i)create|stream|parse|invoke|generat|complet|chat|call|converse|llm|model"
)
_MAY_GO_ON = re.compile("(?i)agent|graph|runner|session|thread|loop")
_BRINGS_A_HISTORY = re.compile("histor|context|messages|session|conversation|memory|thread|chat")
_CONVERSATION = ("messages", "input", "contents")
_ALSO_SENT = ("config", "system", "instructions")
_KEPT_ELSEWHERE = ("tools", "previous_response_id", "conversation")
_MOST_FILES = 40  # a name that more files have is taken to be read for a request


def code_around(statement: Statement) -> tuple[int, int]:
    """The span of the statement's function. Outside a function, its own."""
    scope = statement.scope
    return (scope.end, scope.stop) if scope.keyword == "def" else (statement.start, statement.end)


def calls_a_model(solver: Solver, statement: Statement) -> bool:
    """Whether the function of `statement` has a call that the models know to take a request.

    A plain HTTP post may be one too.
    """
    code = statement.file.masked[slice(*code_around(statement))]
    keywords = {*_KEYWORD.findall(code)}
    return ".post(" in code or any(
        sink.positions or "**" in code or keywords & {*sink.keywords, *_ALSO_SENT}
        for callee in _CALLEE.findall(code)
        for sink in solver.models.sinks_of(callee)
        if sink.kind in ("history", "tools")
    )


@fact
def is_read_for_a_request(solver: Solver, name: str, written: Statement) -> bool:
    """Whether a field, key or constant may reach a model by a way that the search cannot follow."""
    if "**" in written.file.masked[written.start : code_around(written)[1]]:
        return True
    if calls_a_model(solver, written):
        return True
    files = solver.project.words.having(name)
    return len(files) > _MOST_FILES or any(
        _reads(statement, offset + len(name)) and _is_near_a_request(solver, statement, written)
        for file in files
        for statement, offset in file.module.uses(name, ANYHOW)
    )


def _reads(statement: Statement, end: int) -> bool:
    if isinstance(statement, Scope) or statement.keyword in ("import", "from"):
        return False
    is_written = re.match(r"""(["']\]?)?\s*(:|=(?!=))""", statement.file.text[end : end + 20])
    return not is_written


def _is_near_a_request(solver: Solver, statement: Statement, written: Statement) -> bool:
    """The statement that writes a field names it, and so is no evidence."""
    file = statement.file
    signs = _MAKES_A_REQUEST.finditer(file.text, *code_around(statement))
    return (
        any(file.module.at(sign.start()) is not written for sign in signs)
        or solver.models.kind_of_name(statement.scope.name) != ""
        or calls_a_model(solver, statement)
    )


def is_only_saved(solver: Solver, statement: Statement) -> bool:
    """Whether a statement saves a record, or names a value that is saved and not used otherwise."""
    named, scope = re.match(r"(\w+)\s*(?::[^=]*)?=\s*[\[{]", statement.code), statement.scope
    uses = [statement]
    if named and scope.keyword == "def":
        uses = [use for use in scope.mentions(named[1]) if use.start > statement.start]
    models = solver.models
    first_calls = [_CALLEE.search(use.code) for use in uses]
    if not uses or not all(call and models.saves(call[1]) for call in first_calls):
        return False
    # What is saved may be the answer of a request that is made on the spot.
    inner = {name for use in (statement, *uses) for name in _CALLEE.findall(use.code)}
    others = (name for name in inner if not models.saves(name))
    return not any(sink.kind == "history" for name in others for sink in models.sinks_of(name))


def has_no_history(solver: Solver, statement: Statement, value: cst.CSTNode) -> bool:
    """Whether `value` goes into a request whose messages are written out, with one turn at most."""
    for node in reversed(enclosing(solver.syntax.tree(statement), value)):
        if isinstance(node, cst.Call) and _is_one_request(node):
            sent = (a.value for a in node.args if a.keyword and a.keyword.value in _CONVERSATION)
            first = (arg.value for arg in node.args if _is_a_bare_list(arg))
            if conversation := next(sent, None) or next(first, None):
                return _is_one_turn(solver, conversation)
            if _takes_two_texts(node):
                return True
        elif isinstance(node, cst.Assign | cst.AnnAssign) and isinstance(node.value, cst.List):
            return _is_one_turn(solver, node.value) and _is_only_sent(solver, statement)
    return False


def enclosing(tree: cst.CSTNode | None, inner: cst.CSTNode) -> list[cst.CSTNode]:
    """The nodes from `tree` down to `inner`, or none if it is not there."""
    pending = [[tree]] if tree else []
    while pending:
        path = pending.pop()
        if path[-1] is inner:
            return path
        pending += [[*path, child] for child in children(path[-1])]
    return []


def _is_one_request(call: cst.Call) -> bool:
    callee = dotted(call.func)
    if any(arg.keyword and arg.keyword.value in _KEPT_ELSEWHERE for arg in call.args):
        return False
    return bool(_ASKS_ONCE.search(callee.rpartition(".")[2])) and not _MAY_GO_ON.search(callee)


def _is_a_bare_list(arg: cst.Arg) -> bool:
    return not arg.keyword and isinstance(arg.value, cst.List)


def _takes_two_texts(call: cst.Call) -> bool:
    """`ask(prompt=..., system_prompt=...)`, with nothing that could bring a history in."""
    keywords = [arg.keyword.value for arg in call.args if arg.keyword]
    return (
        len(keywords) == len(call.args)
        and not {"prompt", "user_prompt"}.isdisjoint(keywords)
        and not any(map(_BRINGS_A_HISTORY.search, keywords))
    )


def _is_one_turn(solver: Solver, node: cst.BaseExpression) -> bool:
    if not isinstance(node, cst.List):
        return isinstance(node, cst.BaseString)
    if any(isinstance(element, cst.StarredElement) for element in node.elements):
        return False
    roles = [message_parts(solver, element.value)[0] for element in node.elements]
    return bool(roles) and "" not in roles and roles.count("turn") <= 1


def _is_only_sent(solver: Solver, assignment: Statement) -> bool:
    """Whether the list that a statement names is sent to a model, and never grows or leaves."""
    named, scope = re.match(r"(\w+)\s*[:=]", assignment.code), assignment.scope
    if not named or scope.keyword != "def":
        return False
    is_sent = False
    for use in scope.mentions(named[1]):
        if use.start <= assignment.start:
            continue
        tree = solver.syntax.tree(use)
        calls = [node for node in walk(tree) if isinstance(node, cst.Call)] if tree else []
        takers = [call for call in calls if named[1] in (dotted(a.value) for a in call.args)]
        if any(map(_is_one_request, takers)):
            is_sent = True
        elif not re.match(r"(self\.)?_?(log|print)", use.code):
            return False
    return is_sent


def message_parts(solver: Solver, node: cst.CSTNode) -> tuple[str, list[cst.BaseExpression]]:
    """The role ("system", "turn" or "") and the content of a message that is written out."""
    named: dict[str | None, cst.BaseExpression] = {}
    values: list[cst.BaseExpression] = []
    role = ""
    if isinstance(node, cst.Dict):
        named = {literal(getattr(e, "key", None)): e.value for e in node.elements}
    elif isinstance(node, cst.Tuple) and len(node.elements) == 2:
        first, second = (element.value for element in node.elements)
        named = {"role": first, "content": second} if literal(first) else {}
    elif isinstance(node, cst.Call):
        callee = dotted(node.func)
        named = {arg.keyword.value: arg.value for arg in node.args if arg.keyword}
        values = [arg.value for arg in node.args if not arg.keyword]
        if solver.models.is_turn(callee):
            role = "turn"
        elif callee.endswith(SYSTEM_CLASSES):
            role = "system"
        elif "role" not in named and "message" in callee.lower() and values:
            is_role = literal(values[0]) or "role" in dotted(values[0]).lower()
            if is_role:
                named["role"], *values = values
    contents = [named[key] for key in ("content", "parts", "text", "blocks") if key in named]
    return role or messages.role_of(named.get("role")), contents or values[:1]
