"""One search: from the sinks of a statement back to their sources."""

import re
from collections.abc import Iterator
from functools import cache

from pytest_prefixguard.lint.models import Models, Names
from pytest_prefixguard.lint.report.merge import TaintPath, taint_path_of
from pytest_prefixguard.lint.resolve.project import Project
from pytest_prefixguard.lint.rules import RULES
from pytest_prefixguard.lint.rules.rule import Rule
from pytest_prefixguard.lint.settings import Settings
from pytest_prefixguard.lint.sinks.candidates import Candidates
from pytest_prefixguard.lint.sinks.shapes import KINDS, Sink
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import SourceFile
from pytest_prefixguard.lint.taint import call_graph, graph_state, parameters, templates, volatility
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.answers import Hits, Source, Timing, Trace, union
from pytest_prefixguard.lint.taint.expressions import handlers
from pytest_prefixguard.lint.taint.hooks import Hooks
from pytest_prefixguard.lint.taint.solver import Solver, fact

_MOST_FUNCTIONS = 10
_MOST_STATEMENTS = 25
_ROUNDABOUT = "the flow is long and passes code with many callers"


def start_solver(project: Project, settings: Settings) -> Solver:
    hooks = {kind: Hooks() for rule in RULES.values() for kind in rule.sources}
    hooks |= {rule.sources[0]: rule.hooks for rule in RULES.values() if rule.hooks}
    models = Models(
        _by_kind(settings.sources), _by_kind(settings.sanitizers), settings.sinks, settings.models
    )
    return Solver(project, models, handlers(hooks), hooks)


def _by_kind(by_code: Names) -> Names:
    """Users name their sources and sanitizers by rule; the analysis knows kinds of source."""
    rules = ((RULES[code], names) for code, names in by_code.items())
    return {rule.sources[0]: names for rule, names in rules if len(rule.sources) == 1}


@cache
def rules_at(sink_kind: str) -> list[Rule]:
    return [rule for rule in RULES.values() if rule.sources and sink_kind in rule.sinks]


def candidates_for(solver: Solver) -> Candidates:
    sink_kinds = frozenset(KINDS)
    only_in: dict[str, set[SourceFile]] = {}
    for kind in sink_kinds:
        limits = [rule.code for rule in rules_at(kind) if rule.sink_files]
        if len(limits) == len(rules_at(kind)):
            only_in[kind] = set().union(*[_files(solver, code) for code in limits])
    candidates = Candidates(solver, sink_kinds, only_in)
    candidates.learn_names(solver.project.words.vocabulary)
    return candidates


def taint_paths_to(sink: Sink) -> Iterator[TaintPath]:
    """Every flow that ends in `sink`."""
    solver, statement = sink.at.solver, sink.at.statement
    solver.syntax.check(statement.scope)
    rules = [rule for rule in rules_at(sink.kind) if statement.file in _files(solver, rule.code)]
    by_kind = {kind: rule for rule in rules if not rule.at_sink for kind in rule.sources}
    reached = dict(_reaching(sink, frozenset(by_kind)))
    for source, trace in reached.items():
        # A listing that changes is the fault, whatever its order.
        is_listing = source.kind == volatility.LISTING_ORDER
        is_minor = is_listing and source._replace(kind=volatility.WORKSPACE) in reached
        if not is_minor and (sink.kind != "key" or _churns(source, trace, sink)):
            yield taint_path_of(by_kind[source.kind], source, trace, sink)
    for rule in rules:
        if rule.at_sink:
            yield from _taint_paths(rule, sink, rule.at_sink(sink))


def taint_paths_of_own_searches(solver: Solver, file: SourceFile) -> Iterator[TaintPath]:
    for rule in _searching_rules():
        for sink, hits in rule.search(solver, file) if rule.search else ():
            yield from _taint_paths(rule, sink, hits)


@cache
def _searching_rules() -> list[Rule]:
    return [rule for rule in RULES.values() if rule.search]


@fact
def _files(solver: Solver, code: str) -> set[SourceFile]:
    limit = RULES[code].sink_files
    return limit(solver.project) if limit else set(solver.project.files)


def _taint_paths(rule: Rule, sink: Sink, hits: Hits) -> Iterator[TaintPath]:
    for hit, trace in hits.items():
        if isinstance(hit, Source):
            yield taint_path_of(rule, hit, trace, sink)


def _reaching(sink: Sink, kinds: frozenset[str]) -> Iterator[tuple[Source, Trace]]:
    flags = q.COVERED * sink.covered | q.DEFINITION * (
        sink.kind in ("tools", "listed", "description")
    )
    flags |= q.EXACT * (bool(sink.path) and sink.path[0].isidentifier())
    flags |= q.KEYS_SORTED * (sink.by_name and sink.kind == "prompt")  # a dict of several prompts
    query = q.Query(KINDS[sink.kind].role, kinds, sink.path, flags, q.REACH)
    if sink.kind == "fills" and isinstance(sink.value, cst.Call):
        hits = templates.filled_in(call_graph.call_of(sink.value, sink.at), query)
    else:
        hits = sink.at.trace(sink.value, query)
    if sink.kind == "prompt":
        hits = union(hits, graph_state.placeholders(sink.value, sink.at, query))
    hits = parameters.close(sink.at.solver, hits)
    for hit, trace in hits.items():
        if isinstance(hit, Source):
            is_doubtful = hit.far and not hit.doubt and _is_roundabout(trace)
            yield (hit._replace(doubt=_ROUNDABOUT) if is_doubtful else hit), trace


def _is_roundabout(trace: Trace) -> bool:
    """Whether a flow is both wide and long, and so has most likely mixed up two objects."""
    lines = {step.statement for step in trace}
    return len(lines) > _MOST_STATEMENTS or len({s.scope for s in lines}) > _MOST_FUNCTIONS


def _churns(source: Source, trace: Trace, sink: Sink) -> bool:
    """A random key for each conversation is the advice, not a fault."""
    if source.kind != volatility.RANDOM:
        return True
    lines = [step.statement.code for step in trace[1:]] + [
        sink.at.statement.code.partition("cache")[2]
    ]
    names_conversation = any(re.search("session|conversation|thread|chat_", line) for line in lines)
    if source.statement.code.startswith("self."):
        return False
    return not names_conversation and all(step.timing is not Timing.INIT for step in trace)
