"""What `pytest_prefixguard.record()` writes."""

from collections.abc import Iterator

from pytest_prefixguard.capture.trace import VERSION
from pytest_prefixguard.config import ConfigError
from pytest_prefixguard.logs.entry import Entry, Reading
from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.providers import Request, Usage
from pytest_prefixguard.providers.base import Json
from pytest_prefixguard.providers.tool_use import Call, Definition


def accepts(record: Json) -> bool:
    return record.get("recorder") == "prefixguard"


def read(record: Json, reading: Reading) -> Iterator[Entry]:
    if record["version"] != VERSION:
        raise ConfigError(f"it has version {record['version']}; a later prefixguard wrote it")
    flags = ("caches_to_end", "continues", "inherits_head", "lifetime", "names_cache")
    prompt = Prefix.from_json(record["blocks"])
    request = Request(
        record["api"], str(record["model"]), prompt, **{key: record[key] for key in flags}
    )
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
    )
