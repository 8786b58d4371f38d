"""What a test accepts, and what else is known of its run."""

from collections.abc import Collection
from dataclasses import dataclass


@dataclass(frozen=True)
class Tolerance:
    allow: Collection[str] = ()
    clear_at_least: int | None = None
    max_lost_tokens: int | None = None
    ignores_short_prompts: bool = False
    """Let a prompt under the model's minimum pass, as `--prefixguard-all` does."""
    reported_hits: Collection[int] = ()
    """The requests whose responses report a cache read, which beats our rules on breakpoints."""
    resumed_at: int | None = None
    """The first request of a new process."""
