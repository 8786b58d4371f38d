import shutil
import subprocess
import sys
from pathlib import Path

INCIDENT = Path(__file__).parents[1] / "examples" / "git_incident"


def run_demo(folder):
    return subprocess.run([sys.executable, folder / "demo.py"], capture_output=True, text=True)


def test_demo_catches_the_broken_agent_and_passes_the_fixed_one():
    result = run_demo(INCIDENT)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Both caught broken_agent.py:" in result.stdout


def test_demo_fails_when_the_fault_is_not_caught(tmp_path):
    shutil.copy(INCIDENT / "demo.py", tmp_path)
    shutil.copy(INCIDENT / "fixed_agent.py", tmp_path)
    shutil.copy(INCIDENT / "fixed_agent.py", tmp_path / "broken_agent.py")
    result = run_demo(tmp_path)
    assert result.returncode == 1
    assert "UNEXPECTED: 'PG004' is not in the output" in result.stdout
