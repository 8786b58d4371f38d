"""Which writes of a session's state change the `{placeholder}` of an instruction."""

from __future__ import annotations

import re
from collections.abc import Sequence

from pytest_prefixguard.lint.rules.pg006_live_state import conversation
from pytest_prefixguard.lint.taint.graph_state import Write
from pytest_prefixguard.lint.taint.solver import Solver

_PIPELINE = re.compile("SequentialAgent|LoopAgent|ParallelAgent")


def is_live(solver: Solver, writes: Sequence[Write]) -> bool:
    return any(_is_live(solver, write) for write in writes)


def _is_live(solver: Solver, write: Write) -> bool:
    if write.value is not None:
        return conversation.runs_in_conversation(solver, write.statement)
    # An agent's answer. The steps of a pipeline hand theirs on, and each runs once.
    return not _PIPELINE.search(write.statement.file.text)
