"""Time `prefixguard analyze` beside promptcachelint, and what `record()` adds to a request.

python -m pip install promptcachelint==0.1.0 httpx
python benchmarks/logs.py
"""

import json
import random
import statistics
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import httpx
from lint_speed import BIN, measure

from pytest_prefixguard import record

WORDS = [f"{stem}{n}" for stem in ("file", "cache", "agent", "line\n") for n in range(500)]
chance = random.Random(0)


def prose(size):
    return " ".join(chance.choices(WORDS, k=size // 9))


def tool(number):
    schema = {"type": "object", "properties": {"path": {"type": "string"}}}
    return {"name": f"tool_{number}", "description": prose(500), "input_schema": schema}


HEAD = {"model": "claude-sonnet-4-6", "max_tokens": 1024, "tools": list(map(tool, range(20)))}
SYSTEM = prose(12_000)


def bodies(turns):
    """One conversation, whose system prompt changes now and then."""
    history = []
    for turn in range(turns):
        history.append({"role": "user", "content": [{"type": "text", "text": prose(2400)}]})
        system = [{"type": "text", "text": f"{SYSTEM}\nShift {turn // 20}"}]
        yield {
            **HEAD,
            "cache_control": {"type": "ephemeral"},
            "system": system,
            "messages": history,
        }
        history.append({"role": "assistant", "content": [{"type": "text", "text": prose(400)}]})


def write_log(path, conversations, turns=50, at_once=20):
    """Both tools read these lines. Neither is told which conversation a line belongs to."""
    now = 1.7e9
    with path.open("w") as log:
        for _ in range(conversations // at_once):
            for turn in zip(*(bodies(turns) for _ in range(at_once)), strict=True):
                for body in turn:
                    now += 0.5
                    line = {"provider": "anthropic", "at": now, "timestamp": now, "body": body}
                    log.write(json.dumps(line) + "\n")


def time_analysis(scratch):
    log, peer = scratch / "log.jsonl", [BIN / "promptcachelint", "report", "--json"]
    commands = {"prefixguard": [BIN / "prefixguard", "analyze", "--output-format=json"]}
    for conversations, tools in ((20, commands | {"promptcachelint": peer}), (200, commands)):
        write_log(log, conversations)
        print(f"{conversations} conversations, {log.stat().st_size / 1e6:.0f} MB")
        for name, command in tools.items():
            seconds, memory = zip(
                *(measure([*command, log], scratch) for _ in range(3)), strict=True
            )
            print(f"  {name:16} {statistics.median(seconds):6.2f} s {max(memory):5.0f} MiB")


def time_recording(scratch):
    reply = {"id": "msg_1", "type": "message", "content": [], "usage": {"input_tokens": 1}}
    client = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200, json=reply)))
    contents = [json.dumps(body).encode() for _ in range(40) for body in bodies(30)]
    contents = [content for content in contents if 90_000 < len(content) < 110_000]

    def milliseconds(context):
        times = []
        with context:
            for content in contents:
                started = time.perf_counter()
                client.post("http://127.0.0.1/v1/messages", content=content)
                times.append(time.perf_counter() - started)
        return statistics.median(times) * 1000

    bare = milliseconds(nullcontext())
    for content in (False, True):
        added = milliseconds(record(scratch / "trace.jsonl", content=content)) - bare
        print(f"record(content={content}) adds {added:.2f} ms to a 100 KB request")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        time_recording(Path(folder))
        time_analysis(Path(folder))
