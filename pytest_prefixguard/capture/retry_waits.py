"""Let the Anthropic and OpenAI SDKs retry at once, since a replayed error needs no backing off."""

from types import ModuleType

from pytest_prefixguard.capture.patches import Patcher, Patches


def _patch(module: ModuleType, patches: Patches) -> None:
    if hasattr(getattr(module, "BaseClient", None), "_calculate_retry_timeout"):
        patches.wrap(module.BaseClient, "_calculate_retry_timeout", lambda _: _no_wait)


def _no_wait(*args: object, **kwargs: object) -> float:
    return 0.0


PATCHERS: dict[str, Patcher] = {"anthropic._base_client": _patch, "openai._base_client": _patch}
