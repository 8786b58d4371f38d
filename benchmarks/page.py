"""Time the report on a day's traffic: how long it takes to write, to open, and to follow a link.

python -m pip install playwright  # and have Chromium on PATH
python benchmarks/page.py
"""

import json
import os
import random
import shutil
import statistics
import subprocess
import sysconfig
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

CONVERSATIONS, TURNS, DAY = 3000, 8, 86_400
RULES = "".join(f"Rule {n}: answer briefly, and cite the handbook.\n" for n in range(200))
chance = random.Random(0)


def conversation(number):
    """One in ten has a clock in its system prompt; some pause, and the provider misses a few."""
    now, history, cached = 1_767_571_200 + chance.triangular(0, DAY * 0.97), [], 0
    has_clock = number % 10 == 0 and now % DAY > DAY / 2
    for turn in range(TURNS):
        pause = 900 if chance.random() < 0.02 else chance.uniform(5, 60)
        now += pause
        clock = time.strftime("%H:%M:%S", time.gmtime(now))
        history.append({"role": "user", "content": f"Ticket {number}.{turn}: " + "help " * 120})
        system = [{"type": "text", "text": RULES, "cache_control": {"type": "ephemeral"}}]
        system += [{"type": "text", "text": f"The time is {clock}."}] * has_clock
        body = {"model": "claude-sonnet-4-6", "max_tokens": 100, "system": system}
        body |= {"cache_control": {"type": "ephemeral"}, "messages": list(history)}
        tokens, shared = len(json.dumps(body)) // 4, len(RULES) // 4
        read = shared if has_clock or pause > 300 or not turn else cached
        read *= chance.random() > 0.003
        usage = {"input_tokens": 0, "output_tokens": 50, "cache_read_input_tokens": read}
        usage["cache_creation_input_tokens"] = tokens - read
        response = {"type": "message", "role": "assistant", "content": [], "usage": usage}
        line = {"timestamp": now, "conversation_id": f"ticket-{number}"}
        yield line | {"request": body, "response": response}
        history.append({"role": "assistant", "content": "Done."})
        cached = tokens


def write_log(path):
    lines = [line for number in range(CONVERSATIONS) for line in conversation(number)]
    with path.open("w") as log:
        for line in sorted(lines, key=lambda line: line["timestamp"]):
            log.write(json.dumps(line) + "\n")


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def time_in_browser(report):
    def visit(browser):
        page = browser.new_page()
        opened = seconds(lambda: (page.goto(report.as_uri()), page.screenshot()))
        link = page.locator(".first h3 a")
        return opened, seconds(lambda: (link.click(), page.wait_for_selector("#view table")))

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium") or shutil.which("google-chrome"),
            chromium_sandbox=os.geteuid() != 0,
            args=["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"],
        )
        opened, followed = zip(*(visit(browser) for _ in range(3)), strict=True)
    print(f"  opened and drawn in {statistics.median(opened):.2f} s")
    print(f"  first fix shown in {statistics.median(followed):.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        log, report = Path(folder, "day.jsonl"), Path(folder, "day.html")
        write_log(log)
        program = Path(sysconfig.get_path("scripts"), "prefixguard")
        command = [program, "analyze", log, "--html", report]
        written = seconds(lambda: subprocess.run(command, check=True, capture_output=True))
        print(f"{CONVERSATIONS:,} conversations, {CONVERSATIONS * TURNS:,} requests")
        print(f"  {report.stat().st_size / 1e6:.1f} MB, analysed and written in {written:.1f} s")
        time_in_browser(report)
