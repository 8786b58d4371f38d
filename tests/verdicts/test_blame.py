import json
import re
from pathlib import Path

SOURCE = Path(__file__).with_name("blame_cases.py").read_text()


def test_each_broken_agent_is_blamed_on_its_line_and_each_twin_passes(guarded, pytester):
    run, wrong = guarded(SOURCE, "--prefixguard-report=report.json"), []
    checks = json.loads((pytester.path / "report.json").read_text())["checks"]
    assert len(checks) == len(run.failures)
    for check in checks:
        test = check["test"].partition("::")[2]
        name, failure = re.findall(r"\[(\w+)", test)[0], run.failures[test] or ""
        line = SOURCE.splitlines()[check["origin"]["line"] - 1] if check["origin"] else ""
        if failure if "mended" in test else not line.endswith(f"# {name}"):
            wrong.append(f"{test} blames {line.strip()!r}: {failure[:700]}")
    assert not wrong, "\n\n".join(wrong)
