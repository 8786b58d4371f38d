"""Plain words for the causes of a miss, for readers who have not seen the docs."""

from typing import NamedTuple

from pytest_prefixguard.logs.fixes import FLIP_FLOP, UNEXPLAINED, Fix
from pytest_prefixguard.logs.rows import FIRST
from pytest_prefixguard.prefix import Cause
from pytest_prefixguard.prefix.advice import ADVICE
from pytest_prefixguard.prefix.mended_code import MENDED_CODE


class Term(NamedTuple):
    title: str
    meaning: str


_FROM_THE_START = "The cache is read from the start of a request up to the first change."
CAUSES: dict[str, Term] = {
    Cause.MODEL_CHANGED: Term("The model changes", "Each model has a cache of its own."),
    Cause.PARAMS_CHANGED: Term(
        "A parameter changes", "Some parameters, such as thinking, are part of the cache's key."
    ),
    Cause.TOOLS_CHANGED: Term("The tools change", f"{_FROM_THE_START} Tools come first."),
    Cause.SYSTEM_CHANGED: Term(
        "The system prompt changes", f"{_FROM_THE_START} So all messages are paid again."
    ),
    Cause.HISTORY_REWRITTEN: Term(
        "Earlier messages are rewritten", f"{_FROM_THE_START} All later messages are paid again."
    ),
    Cause.BREAKPOINT: Term(
        "A breakpoint is missing or misplaced",
        "A breakpoint, such as cache_control, tells the provider up to where to store a request.",
    ),
    Cause.NOT_SHARED: Term(
        "Conversations do not share their common text",
        "A new conversation sends text that another just sent, and cannot read it from the cache.",
    ),
    FLIP_FLOP: Term(
        "The prompt flips back to an earlier version",
        "The old version is still cached, but the turns since it was last sent are paid again.",
    ),
    Cause.EXPIRED: Term(
        "The cache expires in a pause", "The provider drops an entry that is not used for a while."
    ),
    Cause.ENDPOINT: Term(
        "The provider misses", "Nothing changed and the entry was alive, yet it was not read."
    ),
    Cause.BELOW_MINIMUM: Term(
        "The prompt is too short to cache", "Providers cache nothing below a minimum length."
    ),
    UNEXPLAINED: Term(
        "The log does not show why", "The counts show a miss, but there is no text to compare."
    ),
    FIRST: Term("First request", "It begins a conversation, so there is no history to read."),
}

_REPLAYED = "We replayed the same traffic with this change, and counted the added cost of writes."
_BREAKPOINT = "A breakpoint tells the provider up to where to store a request."
_REPLAYS = {
    "1h": Term("Keep the cache for an hour", f"Entries expire between requests. {_REPLAYED}"),
    "breakpoints": Term("Set better breakpoints", f"{_BREAKPOINT} {_REPLAYED}"),
    "breakpoints+1h": Term("Set better breakpoints, for an hour", f"{_BREAKPOINT} {_REPLAYED}"),
}
_CODE_FOR_REPLAY = {"1h": "marker-lifetime", "breakpoints": "no-marker"}
_CODE_FOR_ADVICE = {ADVICE[name]: "\n".join(lines) for name, lines in MENDED_CODE.items()}


def term_of(fix: Fix) -> Term:
    return _REPLAYS.get(fix.replay or "") or CAUSES.get(fix.cause, Term(fix.cause, ""))


def mended_code(fix: Fix) -> str:
    if fix.replay:
        changes = fix.replay.split("+")
        return "\n".join(line for each in changes for line in MENDED_CODE[_CODE_FOR_REPLAY[each]])
    return _CODE_FOR_ADVICE.get(fix.advice, "")


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}." if text else ""
