"""What the counts alone say of a miss, where the text of one of two requests is not known."""

from pytest_prefixguard.cache.judge import COLLAPSE
from pytest_prefixguard.cache.miss import Miss
from pytest_prefixguard.logs.conversations import Conversation
from pytest_prefixguard.logs.entry import Entry
from pytest_prefixguard.prefix import Cause
from pytest_prefixguard.providers import Usage
from pytest_prefixguard.providers.cache_rules import rules_for

_SHRUNK = 0.8  # below this share of the last request, the history was compacted or cleared


def tokens_lost(conversation: Conversation, entry: Entry, usage: Usage) -> int:
    before = conversation.latest_usage
    if before is None or usage.input_tokens < _SHRUNK * before.input_tokens:
        return 0
    repeated = min(before.input_tokens, usage.input_tokens)
    is_cacheable = repeated >= rules_for("", entry.model).minimum_tokens
    return repeated - usage.read if is_cacheable and usage.read < COLLAPSE * repeated else 0


def known_miss(conversation: Conversation, entry: Entry, lost: int) -> Miss | None:
    """Return a miss for a switch of model or a long pause, which need no text to be seen."""
    if entry.model != conversation.latest_model:
        return Miss(Cause.MODEL_CHANGED, "param-change", None, "the model changed", lost, lost)
    if entry.time is None or conversation.latest_time is None:
        return None
    idle, lifetime = entry.time - conversation.latest_time, conversation.lifetime
    detail = f"{idle:,.0f} s passed, and an entry lives {lifetime:,} s"
    return Miss(Cause.EXPIRED, "expired", None, detail, lost, lost) if idle > lifetime else None
