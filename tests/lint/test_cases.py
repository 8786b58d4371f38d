"""The flows in `cases/*.txt`.

`=== title` starts a case and `--- path` a file in it (the first is `agent.py`). Each source that
must be reported has `# !PG001` on its line, with `:error` or `:warning` where that matters, and
once for each prompt that it reaches. Any other finding fails the case.
"""

import re
from collections import Counter


def test_case(project, case):
    expected = sorted(
        (name, number, *mark)
        for name, text in case.items()
        for number, line in enumerate(text.splitlines(), 1)
        for mark in re.findall(r"!(PG\d+)(?::(\w+))?", line)
    )
    findings = project.write(case).findings("--no-cache")
    found = sorted(
        (f["source"]["path"], f["source"]["line"], f["code"], f["severity"]) for f in findings
    )
    wanted, reported = (Counter(row[:3] for row in rows) for rows in (expected, found))
    assert not reported - wanted, f"false alarms: {list(reported - wanted)}"
    assert not wanted - reported, f"missed: {list(wanted - reported)}"
    assert [f for f, e in zip(found, expected, strict=True) if e[3] not in ("", f[3])] == []
