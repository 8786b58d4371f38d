"""Make the user's agent, and close it again."""

import inspect
from collections.abc import Awaitable, Callable
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    asynccontextmanager,
    contextmanager,
    suppress,
)
from functools import partial
from typing import Any

Invoke = Callable[..., Awaitable[Any]]
"""Calls a function of the user's, sync or async, with the given arguments."""


class NoConversation(Exception):
    """The agent gave nothing that could be judged. The message is written for the user."""


def takes_session_id(make_agent: Callable[..., object]) -> bool:
    with suppress(TypeError, ValueError):
        is_bound = isinstance(make_agent, partial) and "session_id" in make_agent.keywords
        return "session_id" in inspect.signature(make_agent).parameters and not is_bound
    return False


class Agent:
    """The user's agent, open until it is closed.

    `make_agent` may return `send`, yield it, or be a context manager that gives it.
    """

    def __init__(self, make_agent: Callable[..., object], invoke: Invoke, session_id: str) -> None:
        given = {"session_id": session_id} if takes_session_id(make_agent) else {}
        self._make, self._invoke = partial(make_agent, **given), invoke
        self._close: Callable[[], object] | None = None
        self.send: Any = None

    async def start(self) -> None:
        __tracebackhide__ = True
        made = await self._invoke(self._make)
        if inspect.isasyncgen(made):
            made = asynccontextmanager(partial(_same, made))()
        elif inspect.isgenerator(made):
            made = contextmanager(partial(_same, made))()
        send = made
        if isinstance(made, AbstractAsyncContextManager):
            send = await self._invoke(made.__aenter__)
            self._close = partial(made.__aexit__, None, None, None)
        elif isinstance(made, AbstractContextManager):
            send = await self._invoke(made.__enter__)
            self._close = partial(made.__exit__, None, None, None)
        self.send = made if send is None and not hasattr(made, "gen") else send
        if not callable(self.send) or inspect.isclass(self.send):
            raise NoConversation(
                "make_agent() must return a function that takes the user's text, and returned "
                f"{type(self.send).__name__}; return a method such as `agent.send`"
            )

    async def close(self) -> None:
        __tracebackhide__ = True
        close, self._close = self._close, None
        if close:
            await self._invoke(close)


def _same(generator: Any) -> Any:
    return generator
