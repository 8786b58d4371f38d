"""Record four turns, of which the third has another hour in its prompt."""

import sys

import httpx
import time_machine
from agent import RULES, TOOLS

from pytest_prefixguard import record

TURNS = [(9, 0, 2000), (9, 2000, 20), (10, 0, 2040), (10, 2040, 20)]  # hour, read, written


def main(path, content):
    history = []
    with record(path, content=content), time_machine.travel(1767607140, tick=False) as clock:
        for turn, (hour, read, written) in enumerate(TURNS):
            usage = {"input_tokens": 0, "output_tokens": 2, "cache_read_input_tokens": read}
            usage["cache_creation_input_tokens"] = written
            reply = httpx.Response(200, json={"id": f"msg_{turn}", "usage": usage})
            history.append({"role": "user", "content": f"When does ferry {turn} leave?"})
            body = {
                "model": "claude-sonnet-4-6",
                "max_tokens": 100,
                "cache_control": {"type": "ephemeral"},
                "tools": TOOLS,
                "system": f"The hour is {hour}.\n{RULES}",
                "messages": history,
            }
            with httpx.Client(
                transport=httpx.MockTransport(lambda _, reply=reply: reply)
            ) as client:
                client.post("http://127.0.0.1/v1/messages", json=body)
            history.append({"role": "assistant", "content": "At noon."})
            clock.shift(30)


if __name__ == "__main__":
    main(sys.argv[1], content="--content" in sys.argv)
