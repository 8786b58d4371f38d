"""Text that is sent with a turn and not stored with it. This file is the whole rule."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

from pytest_prefixguard.lint.rules.rule import Rule
from pytest_prefixguard.lint.sinks import placement, requests
from pytest_prefixguard.lint.sinks.shapes import Sink
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import Scope, SourceFile, Statement
from pytest_prefixguard.lint.syntax.trees import dotted, integer, literal, walk
from pytest_prefixguard.lint.taint import call_graph, callers, parameters, stores
from pytest_prefixguard.lint.taint.answers import Defined, Hits, Source
from pytest_prefixguard.lint.taint.solver import At, Solver, fact

KIND = "unstored"
_LONGEST_NAME = 80  # characters

Written = tuple[cst.CSTNode, At]  # an expression, and where it stands

_USER = re.compile(r"""(?i)["'.](?:user|human)\b|(?:user|human)_?message|_user_|last_user""")
_REPLY = re.compile(r"""(?i)["'.](?:assistant|ai|tool)\b|(?:assistant|ai|tool)_?message\s*\(""")
_STORES = re.compile(
    r"(?i)(?:history|messages|conversation|memory)\w*(?:\.(?:append|extend|add)\w*\s*\(|\s*\+=\s*\[)"
    r"|(?:(?:save|store|persist|record)\w*|(?:add|append)(?:_user|_human|_to)?)"
    r"_(?:history|message|turn|exchange)\w*\s*\("
)
# What every match of `_STORES` ends with. Each starts with plain text, which is quick to find.
_STORE_ENDINGS = (
    re.compile(r"\.(?i:append|extend|add)\w*\s*\("),
    re.compile(r"\+=\s*\["),
    re.compile(r"_(?i:history|message|turn|exchange)\w*\s*\("),
)
_PLACES = re.compile(r"\.insert\s*\(\s*[^\s\d]|\[\s*:\s*(?:-1|[^\W\d]\w*)\s*\]\s*[,+]")
_EDITS = re.compile(
    r"""\[\s*(?:-1|[^\W\d]\w*)\s*\](?:\[["']content["']\]|\.content)?\s*\+?=(?!=)"""
)
_BACKWARDS = re.compile(r"reversed\s*\(|,\s*-1\s*,\s*-1\s*\)|::\s*-1|(?i:last|latest)_(user|human)")
_COPY = re.compile(r"(?:list|(?:copy\.)?(?:deep)?copy)\s*\(|\[\s*[^\s\]]|.*(?:\.copy\(\)|\[:\])$")
_DEEP_COPY = re.compile(r"(?:copy\.)?deepcopy|\[\s*(?:dict\(|\{\s*\*\*|[\w.]*copy\()")
_HOLDER = re.compile(r"([\w.]+?)\s*(?:\.append|\+=|(?::[^=]*)?=\s*(?:\[|list\(|[\w.]+\s*\+))")
_INSTRUCTS = re.compile("(?i)^user_prompt|instruct|json|schema|structured|fork")
_NO_CONTEXT = re.compile(
    r"(?i)cache_?control|cachePoint|tool_?(result|message|call_id)|summar|assistant"
)


def _search(solver: Solver, file: SourceFile) -> Iterator[tuple[Sink, Hits]]:
    if file not in _with_turns(solver):
        return
    text = file.text
    marks = {
        _stored_bare: _stores(text),
        _placed: [match.start() for match in _PLACES.finditer(text)],
        _edited: [match.start() for match in _EDITS.finditer(text)],
    }
    if not any(marks.values()) or not _names_the_user(text):
        return
    reported = set[Scope]()  # a function's branches are one fault
    for finds, offsets in marks.items():
        for statement in dict.fromkeys(map(file.module.at, offsets)):
            if statement.scope.keyword != "def" or isinstance(statement, Scope):
                continue
            for (added, origin), (sent, at) in finds(At(solver, statement)):
                if statement.scope not in reported:
                    reported.add(statement.scope)
                    assert isinstance(sent, cst.BaseExpression)
                    doubt = "" if finds is _stored_bare else _doubt(added, origin)
                    sink = Sink("history", sent, at, "only this request has it")
                    yield sink, {Source(KIND, origin.statement, added, doubt=doubt): ()}


def _stores(text: str) -> list[int]:
    """Where `_STORES` matches. It is too slow to try at every character of a file."""
    offsets = set[int]()
    for pattern in _STORE_ENDINGS:
        for ending in pattern.finditer(text):
            start = max(ending.start() - _LONGEST_NAME, 0)
            offsets.update(match.start() for match in _STORES.finditer(text, start, ending.end()))
    return sorted(offsets)


def _names_the_user(text: str) -> bool:
    """As `_USER.search`, which is too slow for whole files."""
    lowered = text.lower()
    words = (match.start() for word in ("user", "human") for match in re.finditer(word, lowered))
    leads = (0, len("."), len("last_"))
    return any(_USER.match(lowered, at - lead) for at in words for lead in leads)


def _doubt(added: cst.CSTNode, at: At) -> str:
    """Instructions on how to answer are for one call, from which no conversation goes on."""
    function = at.statement.scope.name
    names = (function, *(part.value for part in walk(added) if isinstance(part, cst.Name)))
    is_aside = at.solver.models.is_side_request(function) or any(map(_INSTRUCTS.search, names))
    return "the text seems to be for a request beside the conversation" if is_aside else ""


@fact
def _with_turns(solver: Solver) -> set[SourceFile]:
    return set().union(*map(solver.project.words.having, ("messages", "history", "role")))


def _stored_bare(at: At) -> Iterator[tuple[Written, Written]]:
    """The statement stores the user's own words, and its function sends them with more."""
    solver, scope = at.solver, at.statement.scope
    if all(s is at.statement for s in _senders(solver, scope)) or not (bare := _stored_names(at)):
        return
    for turn, sender in _sent_turns(solver, scope):
        if sender.statement is not at.statement:
            added = [found for name in sorted(bare) for found in _added_to(name, turn, sender)]
            if added and not _is_stored_too(turn, sender):
                yield added[0], (turn, sender)


@fact
def _senders(solver: Solver, scope: Scope) -> list[Statement]:
    sends = re.compile(r"\*|\]\s*\+|\+\s*\[|\.append|messages\s*=\s*\[")
    return [s for s in scope.descendants() if s.scope is scope and sends.search(s.code)]


@fact
def _sent_turns(solver: Solver, scope: Scope) -> list[tuple[cst.BaseExpression, At]]:
    senders = (At(solver, statement) for statement in _senders(solver, scope))
    return [(turn, sender) for sender in senders for turn in _newest_turns(sender)]


def _stored_names(at: At) -> set[str]:
    """What the statement keeps as a user's message, in a store that outlives the request."""
    names: set[str] = set()
    if _REPLY.search(at.statement.text) and not _USER.search(at.statement.text):
        return names
    for stored, callee in _stored_values(at):
        for message in (part for value, _ in _values(stored, at) for part in walk(value)):
            role, contents = requests.message_parts(at.solver, message)
            names |= {dotted(content) for content in contents if role == "turn"}
        if not callee.endswith((".append", ".extend")):
            names.add(dotted(stored))
    return {name for name in names if re.fullmatch(r"[\w.]+", name) and name != "self"}


def _stored_values(at: At) -> Iterator[tuple[cst.BaseExpression, str]]:
    """What the statement adds to a lasting store, each with the call that adds it."""
    calls = callers.calls_in(at.solver, at.statement)
    given = [(arg.value, dotted(call.func)) for call in calls for arg in call.args]
    if isinstance(tree := at.solver.syntax.tree(at.statement), cst.AugAssign):
        given.append((tree.value, f"{dotted(tree.target)}.extend"))
    for value, callee in given:
        if _STORES.search(f"{callee}(") and not _is_fresh_list(callee.rpartition(".")[0], at):
            yield value, callee


def _is_fresh_list(name: str, at: At) -> bool:
    """Whether `name` is a list that this function makes, other than once for a whole chat loop."""
    loops = [outer for outer in at.statement.ancestors() if outer.keyword in ("for", "while")]
    return any(
        _COPY.match(value) or (value.startswith("[") and not loops) or "+" in value
        for value in _assigned_code(name, at)
    )


def _newest_turns(at: At) -> Iterator[cst.BaseExpression]:
    """The messages that the statement puts behind a history, in a list for one request."""
    for node, _ in callers.nodes(at):
        match node:
            case cst.List() | cst.BinaryOperation():
                items = placement.items_of(node)
                for (earlier, is_list), (item, is_another) in pairwise(items):
                    if is_list and not is_another and placement.history_name(at.solver, earlier):
                        yield item
            case cst.Arg(cst.List([cst.Element(cst.Name() as only)]), cst.Name("messages")):
                if _edited_by_helper(only.value, at):  # for an agent that loads its own history
                    yield only
            case cst.Call(cst.Attribute(cst.Name(name), cst.Name("append")), [cst.Arg(item)]):
                if _is_fresh_list(name, at) and _holds_a_history(name, at):
                    yield item


def _holds_a_history(name: str, at: At) -> bool:
    for statement, items in placement.additions(at.solver, name, at.statement):
        loops = (at.solver.syntax.tree(outer) for outer in statement.ancestors())
        lists = [item for item, many in items if many]
        lists += [loop.iter for loop in loops if isinstance(loop, cst.For)]
        if any(placement.history_name(at.solver, each) for each in lists):
            return True
    return False


def _added_to(bare: str, turn: cst.BaseExpression, at: At) -> Iterator[Written]:
    """The text that the message `turn` has besides the value of `bare`."""
    for message, where in _values(turn, at):
        role, contents = requests.message_parts(at.solver, message)
        for content in contents if role == "turn" else ():
            if dotted(content) != bare:
                texts = _values(content, where)
                yield from (t for t in texts if _mentions(t[0], bare) and _adds_text(*t))
        if isinstance(turn, cst.Name) and _mentions(message, bare):
            yield from _edited_by_helper(turn.value, at)


def _adds_text(node: cst.CSTNode, at: At) -> bool:
    """Text is joined in place or by a function of the project, or is a block of its own."""
    if isinstance(node, cst.List):
        blocks = [part for part in walk(node) if isinstance(part, cst.DictElement)]
        return sum(literal(block.key) == "text" for block in blocks) > 1
    if _joins_text(node) or not isinstance(node, cst.Call):
        return _joins_text(node)
    return any(
        _joins_text(value)
        for callee in call_graph.callees(call_graph.call_of(node, at))
        if isinstance(callee, Defined) and callee.scope.keyword == "def"
        for returning in callee.scope.mentions("return")
        if (value := getattr(at.solver.syntax.tree(returning), "value", None))
    )


def _is_stored_too(turn: cst.BaseExpression, at: At) -> bool:
    """Whether the function also keeps the message as it is sent, or the list that has it."""
    holder = _HOLDER.match(at.statement.code)
    sent = {dotted(turn), holder[1] if holder else ""}
    if holder and "." in holder[1]:
        return True
    sent |= {dotted(content) for content in requests.message_parts(at.solver, turn)[1]}
    sent = {name for name in sent if re.fullmatch(r"[\w.]+", name)}
    copies = [turn, *requests.message_parts(at.solver, turn)[1]]
    return any(
        dotted(stored) in sent
        or not sent.isdisjoint(_stored_names(at.moved(statement)))
        or any(part.deep_equals(copy) for part in walk(stored) for copy in copies)
        for statement in at.statement.scope.descendants()
        if statement is not at.statement and _STORES.search(statement.code)
        for stored, _ in _stored_values(at.moved(statement))
    )


def _edited_by_helper(name: str, at: At) -> list[Written]:
    """The text that is added to the content of the message `name`, by a function it is given to."""
    found: list[Written] = []
    for earlier in at.statement.scope.mentions(name):
        if earlier.start >= at.statement.start or "=" in earlier.code.partition("(")[0]:
            continue
        for call in callers.calls_in(at.solver, earlier):
            for callee in call_graph.callees(call) if _mentions(call.node, name) else ():
                if isinstance(callee, Defined) and callee.scope.keyword == "def":
                    frame = parameters.enter(callee.scope, call, callee.kind == "method")
                    for parameter in callee.scope.parameters.values():
                        given = parameters.argument_for(frame, parameter)
                        if given is not None and dotted(given) == name:
                            found += _content_edits(at.solver, callee.scope, parameter.name)
    return found


def _content_edits(solver: Solver, scope: Scope, name: str) -> Iterator[Written]:
    for statement in scope.mentions(name):
        for store in stores.stores_of(solver, statement).get(name, ()):
            if store.steps[:1] == ("content",) and store.kind in (stores.ADD, stores.ASSIGN):
                yield from _texts(store.value, At(solver, statement))


def _placed(at: At) -> Iterator[tuple[Written, Written]]:
    """A message is put ahead of the newest turn, or in its place, in a copy of the history."""
    if not _is_about_turns(at.statement):
        return
    for node, _ in callers.nodes(at):
        match node:
            case cst.Call(cst.Attribute(cst.Name(name), cst.Name("insert")), [index, item]):
                is_copy = _is_fresh_list(name, at) and _is_messages(name, at)
                is_ours = is_copy and _is_newest(index.value, at) and _is_context(item.value, at)
                if is_ours and not _is_kept(name, at):
                    yield (item.value, at), (node, at)
            case cst.List() | cst.BinaryOperation() if added := _spliced(node, at):
                if not _is_kept("", at):
                    yield added, (node, at)
                    return


def _spliced(node: cst.BaseExpression, at: At) -> Written | None:
    """Of `[*history[:n], item, *history[n:]]` or `[*history[:-1], longer]`, what is added."""
    items = [item for item, _ in placement.items_of(node)]
    match items:
        case [
            *_,
            cst.Subscript(whole, [cst.SubscriptElement(cst.Slice(None, cut))]),
            added,
            cst.Subscript(same, [cst.SubscriptElement(cst.Slice(rest, None) | cst.Index(rest))]),
        ] if cut and rest and cut.deep_equals(rest) and whole.deep_equals(same):
            is_ours = _is_messages(dotted(whole), at) and _is_newest(cut, at)
            return (added, at) if is_ours and _is_context(added, at) else None
        case [*_, cst.Subscript(whole, [cst.SubscriptElement(cst.Slice(None, cut))]), last]:
            if integer(cut) == -1 and _is_messages(dotted(whole), at) and _is_context(last, at):
                return next(_texts(last, at), None)
    return None


def _edited(at: At) -> Iterator[tuple[Written, Written]]:
    """Text is added to the newest turn, in a copy of the history."""
    name = at.statement.code.partition("[")[0]
    copies = _assigned_code(name, at)
    if not any(map(_COPY.match, copies)) or not _is_about_turns(at.statement):
        return
    tree = at.solver.syntax.tree(at.statement)
    if not isinstance(tree, cst.Assign | cst.AugAssign) or not _is_messages(name, at):
        return
    target = tree.target if isinstance(tree, cst.AugAssign) else tree.targets[0].target
    item: cst.BaseExpression = target
    while isinstance(item, cst.Subscript | cst.Attribute) and not isinstance(item.value, cst.Name):
        item = item.value
    if not isinstance(item, cst.Subscript) or not isinstance(item.slice[0].slice, cst.Index):
        return
    # A shallow copy shares its messages, so an edit inside one is stored.
    is_apart = item is target or any(map(_DEEP_COPY.match, copies))
    is_apart = is_apart and bool(re.search("content|[Mm]essage\\(", at.statement.text))
    if is_apart and _is_newest(item.slice[0].slice.value, at) and _is_context(tree.value, at):
        whole = [(tree.value, at)] if isinstance(tree, cst.AugAssign) else []
        added = next(_texts(tree.value, at), None) or next(iter(whole), None)
        if added and not _is_kept(name, at):
            yield added, (tree.value, at)


def _is_about_turns(statement: Statement) -> bool:
    return bool(re.search("(?i)message|history|msgs", statement.preceding + statement.scope.code))


def _is_messages(name: str, at: At) -> bool:
    """By its name, by that of the list that it copies, or by the roles that are read from it."""
    names = [name, *_assigned_code(name, at)]
    return any(placement.is_history(at.solver, each) for each in names) or bool(
        re.search(rf"""\b{re.escape(name)}\[\w+\]\W+(get\W+)?role""", _text_of(at.statement.scope))
    )


def _is_newest(index: cst.BaseExpression, at: At) -> bool:
    """Whether an index is the last one, or comes from a backward search for a user's message."""
    if integer(index) is not None or not isinstance(index, cst.Name):
        is_last = integer(index) == -1 or integer(getattr(index, "right", None)) == 1
        return is_last and not isinstance(getattr(index, "operator", None), cst.Add)
    texts = list(_origins(index.value, at, 3))
    return any(map(_BACKWARDS.search, texts)) and any(map(_USER.search, texts))


def _origins(name: str, at: At, left: int) -> Iterator[str]:
    """The text of the code that computes a local variable."""
    for earlier in at.statement.scope.mentions(name) if left else ():
        bound = stores.stores_of(at.solver, earlier).get(name, ())
        if earlier.start >= at.statement.start or not any(s.kind == stores.ASSIGN for s in bound):
            continue
        yield from (header.text for header in earlier.ancestors())
        yield earlier.file.text[earlier.start : earlier.stop]
        for call in callers.calls_in(at.solver, earlier):
            found = (hit.scope for hit in call_graph.callees(call) if isinstance(hit, Defined))
            yield from (_text_of(scope) for scope in found if scope.keyword == "def")
        for store in bound:
            if isinstance(store.value, cst.Name):
                yield from _origins(store.value.value, at.moved(earlier), left - 1)


def _is_context(node: cst.BaseExpression, at: At) -> bool:
    """Breakpoints, summaries and repairs of the order of roles are put into copies too."""
    return not any(_NO_CONTEXT.search(where.statement.text) for _, where in _values(node, at))


def _is_kept(name: str, at: At) -> bool:
    """Whether the changed list, which is `name` or the statement's value, goes back to a store."""
    statement, scope = at.statement, at.statement.scope
    name = name or statement.code.partition("=")[0].strip()
    if re.match(r"[\w.]+(\.\w+|\[[^\]]*\])\s*=(?!=)", statement.code) and not name.isidentifier():
        return True
    later = (
        [s for s in scope.mentions(name) if s.start > statement.start]
        if name.isidentifier()
        else []
    )
    keeps = (
        rf"(self|state|session)\b[^=(]*=\s*(list\()?{re.escape(name)}\b|.*\b(save|set_|store)\w*\("
    )
    if any(re.match(keeps, s.code) for s in later):
        return True
    if not any(s.keyword == "return" for s in (statement, *later)):
        return False
    calls = callers.few_callers(at.solver, scope)
    return bool(calls) and all(re.match(r"self\.[\w.]+\s*=", c.at.statement.code) for c in calls)


def _assigned_code(name: str, at: At) -> list[str]:
    found = _assignments(at.solver, at.statement.scope, name) if name.isidentifier() else []
    return [code for start, code in found if start < at.statement.start]


@fact
def _assignments(solver: Solver, scope: Scope, name: str) -> list[tuple[int, str]]:
    assigns = re.compile(rf"(?s){name}\s*(?::[^=]*)?=(?!=)\s*(.*)")
    return [(s.start, match[1]) for s in scope.mentions(name) if (match := assigns.match(s.code))]


def _values(node: cst.CSTNode, at: At) -> list[Written]:
    """An expression, or what has been assigned to it if it is a local variable."""
    if not isinstance(node, cst.Name):
        return [(node, at)]
    return [
        (store.value, at.moved(earlier))
        for earlier in at.statement.scope.mentions(node.value)
        if earlier.start < at.statement.start and not earlier.keyword
        for store in stores.stores_of(at.solver, earlier).get(node.value, ())
        if store.value and not store.steps and store.kind in (stores.ASSIGN, stores.ADD)
    ] or [(node, at)]


def _texts(node: cst.CSTNode | None, at: At, left: int = 2) -> Iterator[Written]:
    """The expressions in `node`, or in the variables that it names, that join text."""
    for part in walk(node) if node else ():
        if _joins_text(part):
            yield part, at
        elif isinstance(part, cst.Name) and left:
            for value, where in _values(part, at):
                yield from _texts(value, where, left - 1) if value is not part else ()


def _joins_text(node: cst.CSTNode) -> bool:
    match node:
        case cst.FormattedString(parts):
            return len(parts) > 1
        case cst.BinaryOperation(left, cst.Add() | cst.Modulo(), right):
            return integer(left) is None and integer(right) is None
        case cst.Call(cst.Attribute(_, cst.Name("format"))):
            return True
        case cst.Call(cst.Attribute(_, cst.Name("join")), [cst.Arg(cst.List() | cst.Tuple())]):
            return True
        case cst.IfExp(_, body, other):
            return _joins_text(body) or _joins_text(other)
    return False


def _mentions(node: cst.CSTNode, name: str) -> bool:
    return any(isinstance(n, cst.Name | cst.Attribute) and dotted(n) == name for n in walk(node))


def _text_of(scope: Scope) -> str:
    return scope.file.text[scope.start : scope.stop]


RULE = Rule(
    code="PG203",
    name="text that is sent but not stored",
    subject="text that is not stored with its turn",
    changes="is sent once, and is missing from the next request",
    advice="unpersisted-context",
    sources=(KIND,),
    sinks=(),
    search=_search,
    what="""
        Text that is added to the newest user message while the history keeps the bare message, or
        a message that is put ahead of the newest turn in a copy of the history. A message that is
        only added at the very end of a request is clean.
    """,
    why="""
        The next request differs where that text was. The user's message is billed again, and so is
        all that followed it: the reply, and each tool call and result of that turn.
    """,
    example="""
        def ask(client, history, question, notes):
            turn = {"role": "user", "content": f"{notes}\\n{question}"}
            reply = client.messages.create(messages=[*history, turn])
            history.append({"role": "user", "content": question})
            history.append({"role": "assistant", "content": reply.content})
    """,
    instead="""
        def ask(client, history, question, notes):
            history.append({"role": "user", "content": f"{notes}\\n{question}"})
            reply = client.messages.create(messages=history)
            history.append({"role": "assistant", "content": reply.content})
    """,
)
