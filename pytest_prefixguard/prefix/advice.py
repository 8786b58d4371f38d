"""What to change, for each way of breaking a cache. Tests, lint findings and logs share it."""

from pytest_prefixguard import terms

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
    "row-order": "give the query an ORDER BY on a unique key",
    "resume-drift": (
        "store the conversation as it was sent, with its prompt's values, and load it unchanged"
    ),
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
    "tool-set-change": (
        "keep the list of tools fixed and refuse a call when it is made; load rare tools on "
        "demand with defer_loading"
    ),
    "system-hoisted": "leave a late notice where it came, in the history, as user text if need be",
    "unpersisted-context": "store each message as it was sent, with the context that was added",
    "marker-on-volatile": "put the breakpoint on the last block that the next request sends again",
    "marker-missing": "move the breakpoint to the newest block on each call, tool results included",
    "marker-invalid": (
        "mark a copy of the history, keep to four breakpoints in all, and put those for 1h before "
        "those for 5m"
    ),
    "lookback-overrun": "also mark the block on which the previous request ended",
    "shape-flip": "keep each message's content in one shape, a string or a list",
    "reasoning-dropped": "replay the model's reasoning blocks unchanged",
    "json-reserialised": (
        "store and replay the JSON as it was sent; do not parse and dump it, or keep it in a "
        "column that reorders keys"
    ),
    "no-marker": (
        "set a breakpoint (cache_control, or cachePoint on Bedrock) behind the text that all "
        "requests share, and in a conversation another on the newest block"
    ),
    "below-minimum": "nothing: a prompt this short is never cached, and costs little",
    "expired": "ask for a longer lifetime, such as ttl 1h, if such pauses are common",
    "endpoint": "nothing in your code; if it is frequent, pin one provider or region, or report it",
    "input-in-prefix": "send what depends on the input in the newest user message",
    "token-limit": "clear old tool results in batches, or compact the history, near the limit",
    "replay-ids": "make each id, name and link once, store it, and replay what was stored",
    "item-order": "sort the items on a unique key before they go into the prompt",
    "state-ahead-of-history": (
        "send it behind the history, and store it with its turn; if it must not be stored, send it "
        "last, behind the last breakpoint"
    ),
    "fork-differs": (
        "give a fork exactly the tools and parameters of the conversation that it replays, and say "
        "what you want of it in its last message"
    ),
    "first-image": "keep at least one image in the history once there has been one",
    "marker-lifetime": "give each breakpoint the same ttl as the one that it replaces",
    "marker-on-shared": "put a breakpoint on the last block that all the requests share",
    "shared-first": (
        "put the text that all requests share first, with a breakpoint where the model needs one, "
        "and the user's, the tenant's or the question's text behind it"
    ),
    "snapshot-first": (
        "put the text that all conversations share first, with a breakpoint where the model needs "
        "one, and the snapshot behind it"
    ),
}

_EVICTION_RULE = (
    "An eviction passes if it frees a quarter of the request or half of its tool results and "
    f"images, and the next turn evicts nothing; {terms.option('clear_at_least', 'TOKENS')} "
    "replaces this rule."
)
_SNAPSHOT_RULE = (
    "A snapshot passes with --stable-across turns."
    if terms.IS_COMMAND
    else 'A snapshot passes assert_append_only and the marker with stable_across="turns".'
)
_SMALL_LOSS_RULE = (
    f"Where a model caches to the end by itself, {terms.option('max_lost_tokens', 'TOKENS')} "
    "accepts the loss of one message that is not stored."
)

WHAT_PASSES = {
    "sliding-window": _EVICTION_RULE,
    "history-rewrite": _EVICTION_RULE,
    "token-limit": _EVICTION_RULE,
    "env-in-prefix": _SNAPSHOT_RULE,
    "snapshot-first": _SNAPSHOT_RULE,
    "state-ahead-of-history": _SMALL_LOSS_RULE,
    "unpersisted-context": _SMALL_LOSS_RULE,
}
"""What a failed test adds to the advice, where following it takes an option or a measure."""

LINT_RULES = {
    "clock-in-prefix": "PG001",
    "id-in-prefix": "PG002",
    "env-in-prefix": "PG004",
    "state-in-system": "PG006",
    "set-order": "PG101",
    "listing-order": "PG102",
    "result-order": "PG103",
    "sliding-window": "PG201",
    "history-rewrite": "PG202",
    "unpersisted-context": "PG203",
    "cache-key-churn": "PG301",
}
"""The rule whose page says more."""
