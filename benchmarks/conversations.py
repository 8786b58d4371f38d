"""What capture and checking add to a request, and how that grows with a conversation.

    python benchmarks/conversations.py

Requests go through httpx. The baseline posts the same bodies to a MockTransport.
"""

import json
import statistics
import time

import httpx

from pytest_prefixguard.cache.audit import Tolerance, audit
from pytest_prefixguard.cache.grouping import predecessors
from pytest_prefixguard.cache.run import Run
from pytest_prefixguard.capture import Capture, Mode
from pytest_prefixguard.capture.predecessors import Turn, link_requests

URL = "http://127.0.0.1/v1/messages"
RUNS = 5


def bodies(turns, system_bytes, turn_bytes):
    history, sent = [], []
    fixed = {"model": "claude-sonnet-4-6", "system": "Be brief. " * (system_bytes // 10)}
    for turn in range(1, turns + 1):
        history.append({"role": "user", "content": f"Question {turn}: " + "x" * turn_bytes})
        body = {**fixed, "messages": history, "cache_control": {"type": "ephemeral"}}
        sent.append(json.dumps(body).encode())
        history.append(
            {"role": "assistant", "content": [{"type": "text", "text": f"Fake reply {turn}."}]}
        )
    return sent


def post_all(sent):
    with httpx.Client(
        transport=httpx.MockTransport(lambda _: httpx.Response(200, json={}))
    ) as client:
        for body in sent:
            client.post(URL, content=body)


def marker(sent):
    with Capture(Mode.OBSERVE) as capture:
        post_all(sent)
    assert not audit(Run(capture.requests, predecessors(capture.requests)), Tolerance()).faults


def fake_provider(sent):
    with Capture(Mode.FAKE) as capture:
        post_all(sent)
    turns = [Turn(f"Question {n + 1}:", range(n, n + 1)) for n in range(len(sent))]
    links = link_requests(capture.provider.exchanges, turns)
    assert not audit(Run(capture.requests, links.predecessors), Tolerance()).faults


def seconds(work, sent):
    samples = []
    for _ in range(RUNS):
        started = time.perf_counter()
        work(sent)
        samples.append(time.perf_counter() - started)
    return statistics.median(samples)


def main():
    print("| Conversation | Mean request | Marker | With the fake provider |")
    print("|---|---|---|---|")
    for name, sent in {
        "30 turns, a long system prompt": bodies(30, 95_000, 300),
        "30 turns, long messages": bodies(30, 5_000, 6_000),
        "30 turns, short messages": bodies(30, 5_000, 500),
        "300 turns, short messages": bodies(300, 5_000, 500),
    }.items():
        size, base = sum(map(len, sent)), seconds(post_all, sent)
        added = [seconds(work, sent) - base for work in (marker, fake_provider)]
        cells = [
            f"{1e3 * s / len(sent):.2f} ms a request, {1e9 * s / size:.0f} ms a MB" for s in added
        ]
        print(f"| {name} | {size / len(sent) / 1000:.0f} KB | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
