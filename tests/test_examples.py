import ast
import shutil
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"
INCIDENT = EXAMPLES / "git_incident"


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


def run_pytest(folder, *files):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *files]
    result = subprocess.run(command, cwd=EXAMPLES / folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_support_agent_passes_and_its_naive_versions_are_caught():
    assert "4 checks: 2 stable, 2 changed" in run_pytest("support_agent")


def test_the_recipes_for_the_two_main_sdks():
    output = run_pytest("frameworks", "test_anthropic.py", "test_openai.py")
    assert "2 checks: 2 stable" in output


def test_the_docs_show_the_recipes_that_are_tested():
    page = (EXAMPLES.parent / "docs/frameworks.md").read_text(encoding="utf-8")
    recipes = sorted((EXAMPLES / "frameworks").glob("test_*.py"))
    assert len(recipes) == 14
    for path in recipes:
        source = path.read_text(encoding="utf-8")
        (recipe,) = (n for n in ast.parse(source).body if getattr(n, "name", "") == "make_agent")
        assert ast.get_source_segment(source, recipe) in page, path.name
