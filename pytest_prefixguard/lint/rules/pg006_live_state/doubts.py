"""When a flow of live state is unsure, or harmless."""

import re

from pytest_prefixguard.lint.rules.pg006_live_state import files
from pytest_prefixguard.lint.sinks import requests
from pytest_prefixguard.lint.sinks.shapes import Sink
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.taint.answers import Source, Timing, Trace

_MOST_FUNCTIONS = 7
_MOST_FROM_A_FILE = 9  # its loaders add a few
_MOST_STATEMENTS = 24
_SETS_A_FIELD = re.compile(r"self\.(?!\w*(?:prompt|message|instruction))\w+\s*[=:]")
_READS_A_SETTING = re.compile(r"(?:\sin|=)\s+(?:self\.)?(?:settings|config)(?:\[|\.get\()")
_COUNTS = re.compile(r"^for\b|[+-]=?\s*\d+$")


def doubt(source: Source, trace: Trace, sink: Sink) -> str:
    node, statement = source.node, sink.at.statement
    if isinstance(node, cst.Call) and _is_kept(trace):
        return "it may be read once, and then kept"
    if any(outer.keyword == "except" for outer in source.statement.ancestors()):
        return "it changes only after an error"
    if node is not None and _READS_A_SETTING.search(source.statement.code):
        return "it seems to be a setting"
    is_file = isinstance(node, cst.Call) and files.path_read_by(node)
    if is_file and "cache" in source.statement.code.lower():
        return "the file seems to be a cache of what seldom changes"
    functions = {step.statement.scope for step in trace}
    is_long = len({step.statement for step in trace}) > _MOST_STATEMENTS
    if is_long or len(functions) > (_MOST_FROM_A_FILE if is_file else _MOST_FUNCTIONS):
        return "on so long a way, it may have been taken for another value"
    if is_file or sink.kind != "prompt" or _COUNTS.search(source.statement.code):
        return ""
    is_one_shot = requests.has_no_history(sink.at.solver, statement, sink.value)
    return "it is the input of a request that has no history" if is_one_shot else ""


def _is_kept(trace: Trace) -> bool:
    """A snapshot is the advice."""
    timings = [step.timing for step in trace if step.timing]
    if timings[-1:] in ([Timing.INIT], [Timing.IMPORT]) and Timing.LAZY not in timings:
        return True
    return any(_SETS_A_FIELD.match(step.statement.code) for step in trace)
