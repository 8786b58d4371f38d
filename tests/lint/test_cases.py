"""The flows in `cases/*.txt`.

`=== title` starts a case and `--- path` a file in it (the first is `agent.py`). Each source that
must be reported has `# !PG001` on its line, with `:error` or `:warning` where that matters, and
once for each prompt that it reaches. Any other finding fails the case.
"""

import re
from collections import Counter
from pathlib import Path

import pytest

PRELUDE = "import asyncio, json, os, random, subprocess, time, uuid; from datetime import *; "
PRELUDE += "from pathlib import Path; from dataclasses import dataclass, field, asdict\n"


def read_cases():
    for path in sorted(Path(__file__).with_name("cases").glob("*.txt")):
        parts = re.split(r"^=== (.*)\n", path.read_text(encoding="utf-8"), flags=re.M)[1:]
        for title, body in zip(parts[::2], parts[1::2], strict=True):
            first, *rest = re.split(r"^--- (.*)\n", body, flags=re.M)
            files = {"agent.py": first, **dict(zip(rest[::2], rest[1::2], strict=True))}
            yield pytest.param(files, id=f"{path.stem}: {title}")


@pytest.mark.parametrize("files", list(read_cases()))
def test_case(project, files):
    files = {name: PRELUDE * name.endswith(".py") + text for name, text in files.items()}
    expected = sorted(
        (name, number, *mark)
        for name, text in files.items()
        for number, line in enumerate(text.splitlines(), 1)
        for mark in re.findall(r"!(PG\d+)(?::(\w+))?", line)
    )
    findings = project.write(files).findings("--no-cache")
    found = sorted(
        (f["source"]["path"], f["source"]["line"], f["code"], f["severity"]) for f in findings
    )
    wanted, reported = (Counter(row[:3] for row in rows) for rows in (expected, found))
    assert not reported - wanted, f"false alarms: {list(reported - wanted)}"
    assert not wanted - reported, f"missed: {list(wanted - reported)}"
    assert [f for f, e in zip(found, expected, strict=True) if e[3] not in ("", f[3])] == []
