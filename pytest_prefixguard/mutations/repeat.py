"""`repeat`: nothing changes, which shows UUIDs, random numbers and counters."""

import os
import random
from collections.abc import Callable
from functools import partial
from typing import Any

from pytest_prefixguard.mutations import reads
from pytest_prefixguard.mutations.mutation import Mutation
from pytest_prefixguard.sandbox.patching import wrap_function

# `secrets` draws through `_urandom`.
_DRAWS = "random choice choices sample shuffle randint randrange uniform getrandbits _urandom"


def _noted(kind: str, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    reads.note(kind)
    return original(*args, **kwargs)


def install() -> None:
    """Record reads of randomness. A "draw" may come out the same twice, but "entropy" will not."""
    wrap_function(os, "urandom", partial(_noted, "entropy"))
    for name in _DRAWS.split():
        wrap_function(random, name, partial(_noted, "draw"))


MUTATION = Mutation("repeat", "from one call to the next", advice="id-in-prefix", default=True)
