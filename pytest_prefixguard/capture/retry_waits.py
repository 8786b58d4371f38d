"""After a scripted or replayed error, let the client retry at once."""

from collections.abc import Callable
from functools import wraps
from types import ModuleType
from typing import Any

from pytest_prefixguard.capture.patches import Patcher, Patches
from pytest_prefixguard.capture.wire import Answer

_SHORTEST_BACK_OFF = 0.05  # seconds; a shorter sleep is more likely some thread's polling
_is_backing_off = False


def noted(answer: Answer) -> Answer:
    """Sleeps are cut short from an error until the next answer."""
    global _is_backing_off
    _is_backing_off = answer.status >= 400
    return answer


def _shortened(sleep: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(sleep)
    def sleep_briefly(delay: float, *args: Any, **kwargs: Any) -> Any:
        is_back_off = _is_backing_off and _SHORTEST_BACK_OFF <= delay < 3600
        return sleep(0.001 if is_back_off else delay, *args, **kwargs)

    return sleep_briefly


def _patch_sleep(module: ModuleType, patches: Patches) -> None:
    global _is_backing_off
    _is_backing_off = False
    patches.wrap(module, "sleep", _shortened)


def _patch_sdk(module: ModuleType, patches: Patches) -> None:
    """These sleep through anyio, which has its own reference to `asyncio.sleep`."""
    if hasattr(getattr(module, "BaseClient", None), "_calculate_retry_timeout"):
        patches.wrap(module.BaseClient, "_calculate_retry_timeout", lambda _: lambda *_, **__: 0.0)


PATCHERS: dict[str, Patcher] = {
    "time": _patch_sleep,
    "asyncio": _patch_sleep,
    "anthropic._base_client": _patch_sdk,
    "openai._base_client": _patch_sdk,
}
