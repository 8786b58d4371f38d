"""Which cuts slide on each turn, over a history that is sent."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pytest_prefixguard.lint.rules.history import evidence, positions, room
from pytest_prefixguard.lint.rules.history.flow import Flow, sink_at
from pytest_prefixguard.lint.rules.history.values import (
    ANY_KEY,
    called,
    number,
    path_of,
    tree_of,
)
from pytest_prefixguard.lint.rules.pg201_sliding_window import cuts, libraries, rarity
from pytest_prefixguard.lint.rules.pg201_sliding_window.cuts import Cut
from pytest_prefixguard.lint.sinks.shapes import Sink
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import SourceFile
from pytest_prefixguard.lint.taint import volatility
from pytest_prefixguard.lint.taint.answers import Hits, Source, Step, Trace
from pytest_prefixguard.lint.taint.solver import Solver

_SELDOM_FULL = 200  # messages: such a bound more often guards a log than a request
_REPLIES = ("result", "response", "payload")  # to a client, where no request is found
_ROUTES = "get|post|route|command"
_ABOUT_MODELS = re.compile(r"(?i)llm|openai|anthropic|system.prompt")


def search(solver: Solver, file: SourceFile) -> Iterator[tuple[Sink, Hits]]:
    reported: dict[object, str] = {}  # the doubt, for each list of each function
    for cut in _cuts(solver, file):
        statement = cut.place.statement
        same_list = (statement.scope, path_of(cut.items.node) or statement)
        if reported.get(same_list) == "" or not (found := _destination(cut)):
            continue
        sink, trace, doubt = found
        doubt = doubt or rarity.may_be_rare(cut, sink)
        if not doubt and evidence.caches_no_history(solver, sink.at.statement):
            doubt = "no breakpoint is set in the messages, so they are not cached"
        if not doubt or same_list not in reported:
            reported[same_list] = doubt
            source = Source(volatility.WINDOW, statement, cut.place.node, doubt=doubt)
            yield sink, {source: (*_deciding(cut), *trace)}


def _deciding(cut: Cut) -> Iterator[Step]:
    counted = [cut.target.statement] if cut.target and cut.bound else []
    for statement in (*counted, *cut.through, cut.place.statement):
        yield Step(statement, None, "decides what is kept")


def _cuts(solver: Solver, file: SourceFile) -> Iterator[Cut]:
    for shapes in (cuts, libraries):
        for statement in evidence.candidates(solver, file, shapes.MARKS):
            yield from shapes.cuts_in(solver, statement)
    yield from libraries.trimmers(solver, file)


def _flow(cut: Cut) -> Flow:
    kept = cut.kept
    if cut.form != "value":
        return Flow().from_variable(kept)
    if isinstance(kept.parent, cst.Lambda):  # the factory of a field or a `defaultdict`
        for part in tree_of(kept.solver, kept.statement).parts():
            if any(arg.value is kept.parent for arg in getattr(part.node, "args", ())):
                return Flow().from_value(part, (ANY_KEY,) * (called(part.node) == "defaultdict"))
    return Flow().from_value(kept)


def _destination(cut: Cut) -> tuple[Sink, Trace, str] | None:
    """Where a window goes, and why that is in doubt; None if the cut is rare, or is not sent."""
    is_library = cut.is_for_a_model and cut.form != "variable"
    if not (is_library or _is_query(cut) or evidence.is_worth_following(cut.items)):
        return None
    if (cut.bound and positions.moves_in_steps(cut.bound)) or rarity.is_rare(cut):
        return None
    flow = _flow(cut)
    if flow.request:
        return *flow.request, ""
    has_roles = is_library or flow.has_roles or evidence.holds_messages(cut.items)
    is_named = is_library or evidence.is_named_like_messages(cut.items)
    if flow.likely_request:
        return (*flow.likely_request, "") if has_roles or is_named else None
    is_stored = rarity.is_stored(cut)
    if _is_query(cut) and not (is_library or is_stored):
        return None  # most such queries fill a page
    if flow.is_flattened or not has_roles or not (is_library or is_stored or flow.is_returned):
        return None
    scope = cut.place.statement.scope
    is_plain = not room.speaks_of_compaction(scope.file.masked[scope.start : scope.stop])
    is_for_a_model = cut.is_for_a_model or (is_plain and evidence.spares_the_system_message(scope))
    is_sure = (is_named and (is_stored or is_for_a_model)) or (is_plain and _loads_a_history(cut))
    is_a_cap = cut.bound and cut.target and (number(cut.target) or 0) >= _SELDOM_FULL
    is_sure = is_sure and not is_a_cap and not (_is_a_page(cut) and not is_stored)
    is_sure = is_sure and "".join(path_of(cut.items.node)[:1]) not in _REPLIES
    sink = sink_at(cut.kept, "the history that is kept")
    return sink, (), "" if is_sure else "no request was found that sends it"


def _loads_a_history(cut: Cut) -> bool:
    """A suffix that a getter of the history returns."""
    scope = cut.place.statement.scope
    is_getter = re.search("history|context_messages", scope.name) and not scope.decorated(_ROUTES)
    return bool(cut.bound and is_getter and _ABOUT_MODELS.search(scope.file.text))


def _is_a_page(cut: Cut) -> bool:
    size = path_of(cut.target.node) if cut.target else ()
    return size in (("limit",), ("count",)) and size[0] in cut.place.statement.scope.parameters


def _is_query(cut: Cut) -> bool:
    is_about_messages = re.search(
        "(?i)message|histor|role|conversation|turn", cut.place.statement.text
    )
    return cut.items is cut.place and bool(is_about_messages)
