"""Run the broken agent for five simulated minutes and record it: `python make_log.py FILE`."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import anthropic
import httpx2
import time_machine
from broken_agent import Agent

from pytest_prefixguard import record

TURNS, SECONDS_A_TURN = 40, 8
SOURCE = "def total(prices):\n    return sum(prices)\n" * 100
cached = {}


def answer(request):
    """A provider that reads the history last sent under the same system prompt."""
    body = json.loads(request.content)
    tokens, read = len(request.content) // 4, cached.get(body["system"], 0)
    cached[body["system"]] = tokens
    usage = {"cache_read_input_tokens": read, "cache_creation_input_tokens": tokens - read}
    message = {
        "id": f"msg_{tokens}",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": [{"type": "text", "text": "Done."}],
        "usage": {"input_tokens": 0, "output_tokens": 2, **usage},
    }
    return httpx2.Response(200, json=message)


def main(log):
    http_client = httpx2.Client(transport=httpx2.MockTransport(answer))
    agent = Agent(anthropic.Anthropic(api_key="not-needed", http_client=http_client))
    environment = {name: text for name, text in os.environ.items() if not name.startswith("GIT_")}
    with (
        record(log, content=True),
        tempfile.TemporaryDirectory() as project,
        chdir(project),
        patch.dict(os.environ, environment, clear=True),
        time_machine.travel("2026-01-05T09:00:00+00:00", tick=False) as clock,
        patch("broken_agent.time.monotonic") as monotonic,
    ):
        subprocess.run(["git", "init", "--quiet"], check=True)
        for turn in range(TURNS):
            # The agent's edits make the tree dirty, and the user's commits make it clean.
            if turn % 8 < 4:
                Path("edit.py").unlink(missing_ok=True)
            else:
                Path("edit.py").write_text(SOURCE)
            monotonic.return_value = turn * SECONDS_A_TURN
            agent.send(f"Review part {turn}:\n{SOURCE}")
            clock.shift(SECONDS_A_TURN)


if __name__ == "__main__":
    main(sys.argv[1])
