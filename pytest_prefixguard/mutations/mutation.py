"""What every mutation declares."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass


@dataclass(frozen=True)
class Mutation:
    name: str
    when: str
    """Completes the sentence "the system prompt changes ..."."""
    advice: str = "env-in-prefix"
    """A key of the advice table."""
    apply: Callable[[], AbstractContextManager[object]] = nullcontext
    reads: frozenset[str] = frozenset()
    """The kinds of read through which it reaches the user's code; empty if they are unknown."""
    default: bool = False
    alone: bool = False
    """It could hide another mutation's effect, so it is never combined with one."""
    only_if_read: bool = False
    """It cannot matter to code that made none of its reads."""
    needs_git: bool = False
    from_start: bool = False
    """Every second process of `restart` applies it from the start, before any import."""
    only_conversations: bool = False
    """It applies to `assert_append_only` alone."""
    own_conversation: bool = False
    """It runs one more conversation of a special kind, and changes nothing around a turn."""
