"""Why a request missed the cache. The plugin, `diff` and `analyze` all use these names."""

from enum import StrEnum


class Cause(StrEnum):
    MODEL_CHANGED = "model-changed"
    PARAMS_CHANGED = "params-changed"
    TOOLS_CHANGED = "tools-changed"
    SYSTEM_CHANGED = "system-changed"
    HISTORY_REWRITTEN = "history-rewritten"
    BREAKPOINT = "breakpoint"
    NOT_SHARED = "not-shared"
    BELOW_MINIMUM = "below-minimum"
    EXPIRED = "expired"
    ENDPOINT = "endpoint"
    MAX_INPUT_TOKENS = "max_input_tokens"
    """No miss: the request is over the test's own budget."""

    __repr__ = str.__repr__


HEAD_CAUSES = (Cause.MODEL_CHANGED, Cause.PARAMS_CHANGED, Cause.TOOLS_CHANGED, Cause.SYSTEM_CHANGED)
"""Something ahead of the history has changed."""
BREAKS = (*HEAD_CAUSES, Cause.HISTORY_REWRITTEN, Cause.BREAKPOINT, Cause.NOT_SHARED)
"""The causes that are the agent's fault."""
