"""How sure a finding is. Only findings of high confidence are shown by default."""

from pytest_prefixguard.lint.sinks.shapes import Sink
from pytest_prefixguard.lint.taint.answers import Source, Trace


def doubt(source: Source, trace: Trace, sink: Sink) -> str:
    """Why the confidence in this flow is low, or "" where it is high."""
    return source.doubt or next((step.doubt for step in trace if step.doubt), "")
