"""Fail the tests when an LLM agent breaks its prompt cache.

PYTEST_DONT_REWRITE: a subprocess imports this as it starts, and a pytest there would warn of that.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pytest_prefixguard.capture.trace import record
    from pytest_prefixguard.guard.errors import PrefixChanged, PrefixUnchecked
    from pytest_prefixguard.guard.fixture import PrefixGuard
    from pytest_prefixguard.prefix import Prefix
    from pytest_prefixguard.providers import Reply
    from pytest_prefixguard.trials.conversation import Conversation

__all__ = [
    "Conversation",
    "Prefix",
    "PrefixChanged",
    "PrefixGuard",
    "PrefixUnchecked",
    "Reply",
    "record",
]

# Every pytest run imports this package, so its names load on first use.
_HOMES = {
    "Conversation": "trials.conversation",
    "record": "capture.trace",
    "Reply": "providers",
    "Prefix": "prefix",
    "PrefixChanged": "guard.errors",
    "PrefixGuard": "guard.fixture",
    "PrefixUnchecked": "guard.errors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from pytest_prefixguard.own_imports import skip_assertion_rewriting

    skip_assertion_rewriting()
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
