"""Which writes of a session's state change the `{placeholder}` of an instruction."""

from __future__ import annotations

import re
from collections.abc import Sequence

from pytest_prefixguard.lint.rules.pg006_live_state import conversation
from pytest_prefixguard.lint.taint.graph_state import Write
from pytest_prefixguard.lint.taint.solver import At

_DELEGATES = re.compile(r"\bsub_agents\b|\bAgentTool\b")


def is_live(agent: At, writes: Sequence[Write]) -> bool:
    """Another agent's answer changes only under an agent that delegates, and then goes on."""
    delegates = bool(_DELEGATES.search(agent.statement.code))
    if delegates and any(write.value is None for write in writes):
        return True
    stored = [write.statement for write in writes if write.value]
    return any(conversation.runs_in_conversation(agent.solver, each) for each in stored)
