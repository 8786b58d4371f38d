"""Put a child's world under our control, before any of the user's code is imported."""

from collections.abc import Collection
from pathlib import Path

from pytest_prefixguard.mutations import commands, cwd, date_command, listing_order, pid, repeat
from pytest_prefixguard.mutations.clock import clock
from pytest_prefixguard.mutations.containment import Containment
from pytest_prefixguard.mutations.git.interception import interceptor


def install(
    root: Path, project: Path, moment: int, still_for: float, allowed_hosts: Collection[str]
) -> None:
    """There is no way back, which is why mutations run in children only."""
    Containment(root, allowed_hosts).install()
    interceptor.install(root, project)
    clock.install(moment, still_for)
    date_command.install(root, project)
    for module in (commands, cwd, listing_order, pid, repeat):
        module.install()
