"""The built-in mutations, in the order in which failures name them."""

from pytest_prefixguard.mutations import (
    clock,
    conversations,
    cwd,
    git_branch,
    git_commit,
    git_dirty,
    git_missing,
    git_timeout,
    listing_order,
    mcp_order,
    midnight,
    pid,
    repeat,
    restart,
    row_order,
    task_order,
    timezone,
)
from pytest_prefixguard.mutations.mutation import Mutation

BUILT_IN: dict[str, Mutation] = {
    module.MUTATION.name: module.MUTATION
    for module in (
        repeat,
        clock,
        git_dirty,
        git_commit,
        git_timeout,
        pid,
        listing_order,
        mcp_order,
        task_order,
        restart,
        midnight,
        timezone,
        cwd,
        git_branch,
        git_missing,
        row_order,
    )
} | {each.name: each for each in (conversations.LONG_HISTORY, conversations.RESUME)}
DEFAULTS = tuple(name for name, mutation in BUILT_IN.items() if mutation.default)
