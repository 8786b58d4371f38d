import pytest

from pytest_prefixguard.cache.replay import CacheReplay
from pytest_prefixguard.providers import to_request


def request(blocks):
    content = [{"type": "text", "text": f"Part {n}. " * 600} for n in range(blocks)]
    messages = [{"role": "user", "content": content}]
    control = {"type": "ephemeral"}
    return to_request(
        {"model": "claude-sonnet-4-6", "cache_control": control, "messages": messages}
    )


@pytest.mark.parametrize(("added", "reads"), [(19, True), (20, False)])
def test_a_breakpoint_looks_back_twenty_positions(added, reads):
    cache = CacheReplay()
    cache.send(request(1))
    assert bool(cache.send(request(1 + added)).read) == reads
