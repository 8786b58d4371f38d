"""`restart`: fresh processes with other hash seeds, times and git states."""

from pytest_prefixguard.mutations.clock import MINUTE, STEP
from pytest_prefixguard.mutations.mutation import Mutation

_ballast: list[object] = []


def time_offset(process: int) -> int:
    """Seconds into the window at which a process starts; the first two are a whole step apart."""
    return STEP if process == 1 else process * (29 * MINUTE + 17) % STEP


def shift_addresses(process: int) -> None:
    """Allocate memory differently in each process, since a set of objects is ordered by address."""
    blocks = [bytes(size) for size in range(0, 480, 8) for _ in range(7 * process)]
    _ballast.extend(blocks[:: process + 1])


MUTATION = Mutation("restart", "from one process to the next", default=True)
