"""What to change, for each way of breaking a cache. Tests, lint findings and logs share it."""

ADVICE = {
    "clock-in-prefix": (
        "send the time in the newest user message and store it with the history, or keep only "
        "the date; moving it to the end of the system prompt still re-bills the history"
    ),
    "id-in-prefix": "put the id in the request's metadata or in the newest user message",
    "env-in-prefix": (
        "let the agent fetch it with a tool, or take one snapshot when the conversation starts "
        "and place it after the part that all conversations share"
    ),
    "state-in-system": (
        "append each update to the history, or let the agent fetch it with a tool; a second "
        "system block saves the first, but not the history"
    ),
    "set-order": "pass the set through sorted(); pinning PYTHONHASHSEED only hides the fault",
    "listing-order": "sort the listing on a unique key",
    "tool-order": "sort the tools by name after the last merge",
    "result-order": "keep results in the order of the calls, as asyncio.gather() does",
    "volatile-tool-def": "keep tool definitions constant; return live data as the tool's result",
    "sliding-window": (
        "keep the history whole until it passes a limit, then evict one large block, with each "
        "tool call beside its result"
    ),
    "history-rewrite": (
        "cap a result when it is first sent, and clear old ones only in rare, large batches"
    ),
    "cache-key-churn": "use one cache key for a conversation, or for all that share a prefix",
    "param-change": (
        "hold the model, thinking, effort, tool choice and output format fixed for a conversation"
    ),
    "key-order": "build the schema in a fixed order: sort whatever its keys are taken from",
    "replay-ids": "make each id, name and link once, store it, and replay what was stored",
}

# For a difference whose source is not known.
ADVICE_FOR_CAUSE = {
    "model-changed": ADVICE["param-change"],
    "params-changed": ADVICE["param-change"],
    "tools-changed": ADVICE["volatile-tool-def"],
    "system-changed": ADVICE["state-in-system"],
    "history-rewritten": "store each message as it was sent, and replay it unchanged",
}
