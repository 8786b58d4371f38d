"""Which code runs during a conversation: tools, and what follows a request."""

from __future__ import annotations

import re

from pytest_prefixguard.lint.syntax import lexer
from pytest_prefixguard.lint.syntax.finder import ANYHOW
from pytest_prefixguard.lint.syntax.outline import Scope, Statement
from pytest_prefixguard.lint.taint import callers
from pytest_prefixguard.lint.taint.solver import CONSTRUCTORS, Solver, fact

_REQUEST = re.compile(
    r"(?:messages|completions|responses)\s*\.(?:create|stream|parse) *\(|\.converse(?:_stream)? *\("
    r"|generate_content\w* *\(|\ba?completion *\("
    r"|(?:llm|model|provider|client|agent|chain)\w*"
    r"\.a?(?:invoke|chat|stream|generate|complete)\w* *\("
    r"|\b_?(?:call|run|ask|invoke|query|stream)_(?:llm|model)\w* *\("
)
_CALLED = re.compile(r"(self\.|\.)?\b([a-z_]\w*) *\(")
_TOOL_DECORATORS = r"\w*tool|tool_plain|kernel_function|register_for_llm"
_TOOL_METHODS = re.compile(r"_?a?(run|execute|call|invoke|forward)(_async|_action)?|__call__")
_TOOL_CONTEXT = re.compile(r"\b(tool_context|ToolContext|ToolRuntime|InjectedToolCallId)\b")
_HISTORY = re.compile(r"(?i)history|conversation|dialog|\btools\b|messages\b(?!\s*[.=])")
_STEP_HOOKS = re.compile(r"a?(before|after|wrap)_(model|tool)")
_RUNS_TOOLS = re.compile(
    r"_?a?(execute|run|handle|call|dispatch|process)_(tool|function)(_call)?s?"
)
_HELPERS_DOWN = 2
_MOST_NAMESAKES = 2


def sends_requests(solver: Solver, block: Statement) -> bool:
    """Whether the body of a loop or function asks a model, itself or through helpers."""
    return _sends(solver, block, block.stop, _HELPERS_DOWN)


@fact
def _sends(solver: Solver, block: Statement, stop: int, levels: int) -> bool:
    code, words = block.file.masked[block.end : stop], solver.project.words
    if _REQUEST.search(code):
        return True
    for holder, name in dict.fromkeys(_CALLED.findall(code)) if levels else ():
        may_be_own = holder != "." or name not in solver.models.common_methods
        if may_be_own and 0 < words.definers(name) <= _MOST_NAMESAKES:
            helpers = words.definitions(name)
            if any(_sends(solver, helper, helper.stop, levels - 1) for helper in helpers):
                return True
    return False


def has_history(scope: Scope) -> bool:
    return bool(_HISTORY.search(scope.file.masked, scope.start, scope.stop))


def loops_around(statement: Statement) -> list[Statement]:
    return [outer for outer in statement.ancestors() if outer.keyword in ("for", "while")]


@fact
def is_tool(solver: Solver, scope: Scope) -> bool:
    """Whether the model calls this function."""
    if scope.keyword != "def":
        return False
    if scope.decorated(_TOOL_DECORATORS) or _TOOL_CONTEXT.search(scope.code):
        return True
    if _RUNS_TOOLS.fullmatch(scope.name):
        return True
    if scope.owner and re.search(r"Tool\b", scope.owner.code):
        return bool(_TOOL_METHODS.fullmatch(scope.name))
    listed = re.compile(
        rf"(?i:tools\s*=\s*\[[^\]]*|(tool|from_function|from_defaults)\(\s*(\w+\s*=\s*)?(self\.)?)"
        rf"\b{scope.name}\b(?!\s*[(=.])"
    )
    uses = [statement for statement, _ in scope.file.module.uses(scope.name, ANYHOW)]
    if any(listed.search(statement.code) for statement in uses):
        return True
    # A table from the names of tools to their functions.
    entry = re.compile(rf"{lexer.STRING}\s*:\s*(self\s*\.\s*)?{scope.name}\s*[,}}]")
    return scope.file.has_word("tools") and any(entry.search(s.code) for s in uses)


def is_between_requests(solver: Solver, scope: Scope) -> bool:
    """Whether a function is a hook that a framework calls at each step, or its helper."""
    sites = callers.few_callers(solver, scope)
    return any(_STEP_HOOKS.match(s.name) for s in (scope, *(c.at.statement.scope for c in sites)))


def is_a_step(solver: Solver, statement: Statement) -> bool:
    """Whether a loop of requests calls the statement's function, behind its request."""
    sites = [call.at.statement for call in callers.few_callers(solver, statement.scope)]
    return not _runs_once(statement) and any(
        _REQUEST.search(site.file.masked, loop.end, site.start)
        for site in sites
        for loop in loops_around(site)
    )


def runs_in_conversation(solver: Solver, statement: Statement, calls: int = 3) -> bool:
    """Whether a tool runs a statement, or it follows a request, at most that many calls away."""
    return _runs(solver, statement, calls)


@fact
def _runs(solver: Solver, statement: Statement, levels: int) -> bool:
    scope = statement.scope
    if scope.keyword != "def" or scope.name in CONSTRUCTORS or _runs_once(statement):
        return False
    if is_tool(solver, scope) or _STEP_HOOKS.match(scope.name):
        return True
    if _sends(solver, scope, statement.start, 0):
        return True
    if any(_sends(solver, loop, loop.stop, 0) for loop in loops_around(statement)):
        return True
    sites = callers.few_callers(solver, scope) if levels else []
    return any(_runs(solver, site.at.statement, levels - 1) for site in sites)


def _runs_once(statement: Statement) -> bool:
    """`if self.cache is None: self.cache = ...`, or `if not path.exists(): write(path)`."""
    target = re.match(r"[\w.]*", statement.code)
    name = re.escape(target[0] if target else "")
    missing = re.compile(rf"\bnot\s+{name}(?![\w.])|{name}\s+is\s+None|\bnot\b.*\bexists *\(")
    return any(s.keyword == "if" and missing.search(s.code) for s in statement.ancestors())
