"""What `pytest_prefixguard.record()` writes."""

from collections.abc import Iterator
from typing import Any

from pytest_prefixguard.config import ConfigError
from pytest_prefixguard.cost.prices import Billing
from pytest_prefixguard.logs.entry import Entry, ReadContext
from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.providers import Request, Usage
from pytest_prefixguard.providers.base import Json
from pytest_prefixguard.providers.tool_use import Call, Definition

_SHAPES = {
    **dict.fromkeys(("api", "model", "lifetime", "response_model"), str),
    **dict.fromkeys(("continues", "response_id"), str | None),
    "tiers": [(str, str)],
    "blocks": [(int, str, str, bool, str, bool, str, int)],
    "tools": [(str, int, [str], bool)],
    "calls": [(str, str, str, [(str, str)])],
}

TIME = ("timestamp",)


def accepts(record: Json) -> bool:
    return record.get("recorder") == "prefixguard"


def read(record: Json, reading: ReadContext) -> Iterator[Entry]:
    from pytest_prefixguard.capture.trace import VERSION  # the recorder is slow to import

    if record["version"] not in range(1, VERSION + 1):
        raise ConfigError(f"it has version {record['version']}; a later prefixguard wrote it")
    record = {"response_model": "", "tiers": [], **record}  # version 1 has neither
    if not all(_fits(record[key], shape) for key, shape in _SHAPES.items()):
        raise ValueError("a field has the wrong type")
    flags = ("caches_to_end", "continues", "inherits_head", "lifetime", "names_cache")
    prompt = Prefix.from_json(record["blocks"])
    request = Request(record["api"], record["model"], prompt, **{key: record[key] for key in flags})
    if any(block.size for block in prompt.blocks[:4]):
        reading.note("the trace has digests, so it shows which block changed but not its text")
    tools = [Definition(n, chars, tuple(names), lazy) for n, chars, names, lazy in record["tools"]]
    calls = [Call(*call[:3], tuple(map(tuple, call[3]))) for call in record["calls"]]  # type: ignore[call-arg]
    yield Entry(
        request,
        record["usage"] and Usage(**record["usage"]),
        reading.seconds(record["timestamp"]),
        model=request.model,
        response_id=record["response_id"],
        failed=record["status"] >= 400,
        tools=(tools, calls),
        billing=Billing(record["response_model"], None, tuple(map(tuple, record["tiers"]))),
    )


def _fits(value: Any, shape: Any) -> bool:
    """Whether a value has that shape.

    A list stands for any number of its one item, and a tuple for one of each.
    """
    if isinstance(shape, list):
        return isinstance(value, list) and all(_fits(item, shape[0]) for item in value)
    if isinstance(shape, tuple):
        return (
            isinstance(value, list) and len(value) == len(shape) and all(map(_fits, value, shape))
        )
    return isinstance(value, shape)
