import libcst as cst

from pytest_prefixguard.lint.rules.pg201_sliding_window import cuts
from pytest_prefixguard.lint.rules.rule import Rule
from pytest_prefixguard.lint.taint import volatility
from pytest_prefixguard.lint.taint.hooks import Hooks, Reading


def _fires(reading: Reading) -> bool:
    is_bounded = reading.function != "deque" or reading.keywords or reading.arguments > 1
    return bool(is_bounded) and reading.part in ("", "[order]")


RULE = Rule(
    code="PG201",
    name="sliding window",
    subject="a sliding window",
    changes="drops the oldest message on each turn, once it is full",
    advice="sliding-window",
    hooks=Hooks(_fires, expressions={cst.Subscript: cuts.window}, store=cuts.eviction),
    sink_files=cuts.files_near_windows,
    sources=(volatility.WINDOW,),
    sinks=("history",),
    what="""
        A history that is cut to its newest messages before it is sent: `history[-n:]`, `pop(0)`
        while it is too long, a bounded `deque`, or `trim_messages`. A cut that is stored and leaves
        room to grow, such as back to 20 messages once there are 60, is clean, as is compaction.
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
