"""`mcp-order`: an MCP server lists its tools, prompts and resources in another order."""

from functools import partial
from types import ModuleType
from typing import Any

from pytest_prefixguard.mutations import reversal
from pytest_prefixguard.mutations.mutation import Mutation
from pytest_prefixguard.sandbox.patching import when_imported, wrap_method

# Each method of the client's session, with the names that its result's list has had.
_LISTINGS = {
    "list_tools": ("tools",),
    "list_prompts": ("prompts",),
    "list_resources": ("resources",),
    "list_resource_templates": ("resource_templates", "resourceTemplates"),
}


async def _listed(fields: tuple[str, ...], original: Any, /, *args: Any, **kwargs: Any) -> Any:
    backwards = reversal.applies_to_caller("mcp")
    result = await original(*args, **kwargs)
    if backwards:
        reversed_lists = {
            name: getattr(result, name)[::-1] for name in fields if name in vars(result)
        }
        return result.model_copy(update=reversed_lists)
    return result


def _patch(session: ModuleType) -> None:
    for method, fields in _LISTINGS.items():
        if hasattr(session.ClientSession, method):
            wrap_method(session.ClientSession, method, partial(_listed, fields))


def install() -> None:
    when_imported("mcp.client.session", _patch)


MUTATION = Mutation(
    "mcp-order",
    "when an MCP server lists in another order",
    advice="",
    apply=lambda: reversal.reversing("mcp"),
    reads=frozenset({"mcp"}),
    default=True,
    from_start=True,
)
