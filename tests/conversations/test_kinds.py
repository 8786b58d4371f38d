import runpy
import shutil
from pathlib import Path

HERE = Path(__file__).parent


def test_each_fault_fails_with_its_cause_and_each_look_alike_passes(guarded, git, pytester):
    shutil.copy(HERE / "loops.py", pytester.path)
    shutil.copy(HERE / "kinds.py", pytester.path / "test_kinds.py")
    git("add", "-A")
    git("commit", "-qm", "Add the agents")
    pytester.syspathinsert()
    cases = runpy.run_path("test_kinds.py")["CASES"]
    run = guarded("")
    wrong = []
    for name, (_, expected, _) in cases.items():
        failure = run.failures[f"test_kind[{name}]"] or ""
        text = " ".join(line.removeprefix("E") for line in failure.splitlines())
        missing = [part for part in expected if "".join(part.split()) not in "".join(text.split())]
        if missing or (failure and not expected):
            wrong.append(f"{name} lacks {missing}:\n{failure or 'it passed'}")
    assert not wrong, "\n\n".join(wrong)
    warned = [line for line in run.output.splitlines() if line.startswith("warning ")]
    remarks = ["(lookback-overrun)", "(shape-flip)"]
    assert len(warned) == len(remarks)
    assert all(remark in line for remark, line in zip(remarks, warned, strict=True))
    assert "sk-secret-key" not in run.output
