import runpy
from pathlib import Path

CASES = Path(__file__).with_name("table_cases.py")


def test_each_row_has_its_verdict_in_a_conversation_and_under_the_marker(guarded):
    run, wrong = guarded(CASES.read_text(), "-v"), []
    for name, (_, cause, _) in runpy.run_path(str(CASES))["CASES"].items():
        for test in (f"test_conversation[{name}]", f"test_marker[{name}]"):
            failure = run.failures[test] or ""
            if f"({cause}" not in failure if cause else failure:
                wrong.append(f"{test} should give {cause or 'a pass'}: {failure[:400]}")
    assert not wrong, "\n\n".join(wrong)
    for line in ("main agent", "side call", "after a handoff", "accepted, eviction", "first image"):
        assert line in run.output
