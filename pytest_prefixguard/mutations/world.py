"""Take control of a process's clock, pid and orderings, before the user's code is imported."""

from typing import NamedTuple

from pytest_prefixguard.mutations import (
    cwd,
    listing_order,
    mcp_order,
    pid,
    repeat,
    row_order,
    set_order,
    task_order,
)
from pytest_prefixguard.mutations.clock import clock


class World(NamedTuple):
    """What a process starts with. A Python subprocess gets its parent's at that moment."""

    moment: int
    still_for: float
    sets_backwards: bool


def install(world: World) -> bool:
    """Install the patches, and return whether the order of sets could be controlled too.

    They cannot be undone, which is why mutations run in children only.
    """
    clock.install(world.moment, world.still_for)
    for module in (cwd, listing_order, mcp_order, pid, repeat, row_order, task_order):
        module.install()
    return set_order.install(backwards=world.sets_backwards)
