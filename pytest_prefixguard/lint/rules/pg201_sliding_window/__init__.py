from pytest_prefixguard.lint.rules.pg201_sliding_window import windows
from pytest_prefixguard.lint.rules.rule import Rule
from pytest_prefixguard.lint.taint import volatility

RULE = Rule(
    code="PG201",
    name="sliding window",
    subject="a sliding window",
    changes="drops the oldest message on each turn, once it is full",
    advice="sliding-window",
    sources=(volatility.WINDOW,),
    sinks=(),
    search=windows.search,
    what="""
        A history that keeps no fixed start on its way to the request: a suffix such as
        `history[-n:]`, a walk from the end until a budget is spent, `pop(0)` until it fits, a
        bounded `deque`, a query for the newest rows, or a trimmer such as `trim_messages`.

        A cut that is stored and leaves room to grow is clean: halving, or back to 20 messages once
        there are 60. So is a cut after an error, and a slice that is only inspected or made into
        text. Confidence is low where the cut may be part of a compaction, and where a window is
        returned but no request is found that sends it.
    """,
    why="""
        Once the window is full, its first message differs on every turn. Only the system prompt is
        read from the cache, so a short window can cost more than the whole history would.
    """,
    example="""
        def ask(client, history):
            return client.messages.create(system="You chat.", messages=history[-12:])
    """,
    instead="""
        def ask(client, history):
            if len(history) > 60:
                del history[:-20]
            return client.messages.create(system="You chat.", messages=history)
    """,
)
