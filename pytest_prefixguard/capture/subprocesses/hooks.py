"""Hooks by which higher layers add to the messages between a Python subprocess and its parent."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any


@dataclass
class Hooks:
    """Callbacks whose arguments and results are plain data, so that they can cross processes."""

    find_sender: Callable[[], Any] = lambda: None
    """In a subprocess: where the request is being sent."""
    after_answer: Callable[[], None] = lambda: None
    """First in the parent, once it has an answer, and then in the subprocess that gets it."""
    answer_question: Callable[[Any], Any] = lambda question: None
    """In the parent, for `Link.consult`."""


hooks = Hooks()
remote_sender: ContextVar[Any] = ContextVar("remote_sender", default=None)
"""In the parent, while it routes a subprocess's request: what `find_sender` returned there."""
