"""Replace functions for the life of a child process or one of its subprocesses."""

import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from pytest_prefixguard.capture.patches import Patches


class _Builtin:
    """A wrapper that, like a function written in C, does not become a method on a class."""

    __name__: str

    def __init__(self, original: Callable[..., Any], wrapper: Callable[..., Any]) -> None:
        functools.update_wrapper(self, original)
        self._call = functools.partial(wrapper, original)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)

    def __reduce__(self) -> str:
        return self.__name__


def wrap_function(module: ModuleType, name: str, wrapper: Callable[..., Any]) -> None:
    """Send calls of `module.name` to `wrapper(original, ...)`."""
    replacement = _Builtin(getattr(module, name), wrapper)
    replacement.__module__ = module.__name__
    setattr(module, name, replacement)


def wrap_method(owner: type | ModuleType, name: str, wrapper: Callable[..., Any]) -> None:
    """Send calls of the method to `wrapper(original, self, ...)`."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def method(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    setattr(owner, name, method)


def calling_frame() -> tuple[str, str]:
    """The module and function that called the wrapped function now running."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("pytest_prefixguard."):
        frame = frame.f_back
    return frame.f_globals.get("__name__", ""), frame.f_code.co_name


def when_imported(name: str, patch: Callable[[ModuleType], None]) -> None:
    """Patch a module that the user may never import, without paying for its import."""
    Patches({name: lambda module, _: patch(module)}).apply()


def wrap_windows_connect(wrapper: Callable[..., Any]) -> None:
    """Send asyncio's connections to `wrapper(original, socket, address)`.

    Its event loop for Windows connects without calling the socket's method or an audit hook.
    """

    def connect(original: Any, proactor: object, sock: object, address: object) -> Any:
        return wrapper(functools.partial(original, proactor), sock, address)

    when_imported(
        "asyncio.windows_events",
        lambda module: wrap_method(module.IocpProactor, "connect", connect),
    )
