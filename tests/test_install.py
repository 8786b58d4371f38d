"""Installed outside the checkout, with only its declared dependencies, the package does its job."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PIP = (sys.executable, "-m", "pip")
AGENT = """\
from datetime import datetime


def build_system_prompt():
    return f"You sell tickets. It is {datetime.now():%H:%M}."
"""
TESTS = """\
import sys
from importlib.machinery import SourceFileLoader

import pytest
from agent import build_system_prompt


@pytest.mark.prefixguard
def test_volatile(prefixguard):
    prefixguard.observe(build_system_prompt())


def test_stable(prefixguard):
    prefixguard.assert_stable(lambda: "You sell tickets.")
    # pytest's own loader would compile the package again wherever it cannot store bytecode.
    assert type(sys.modules[type(prefixguard).__module__].__loader__) is SourceFileLoader
"""


def run(*command, cwd, exit_code=0):
    inherited = ("GIT_", "PYTEST_", "PYTHONPATH", "COV_", "COVERAGE_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(inherited)}
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert result.returncode == exit_code, result.stdout + result.stderr
    return result.stdout


def as_wheel(source):
    run(*PIP, "wheel", "--no-deps", "--wheel-dir=dist", ".", cwd=source)
    [wheel] = source.glob("dist/*.whl")
    return str(wheel)


def as_git_url(source):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "Release"]):
        run("git", *arguments, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("publish", [as_wheel, as_git_url])
@pytest.mark.posix
def test_installed_package_finds_the_line(publish, tmp_path):
    source, project = tmp_path / "source", tmp_path / "project"
    shutil.copytree(ROOT / "pytest_prefixguard", source / "pytest_prefixguard")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    venv.create(tmp_path / "venv", symlinks=True)
    scripts = tmp_path / "venv" / "bin"
    run(
        *PIP,
        "--python",
        scripts / "python",
        "install",
        "--no-compile",
        publish(source),
        cwd=scripts,
    )
    shutil.rmtree(source)
    project.mkdir()
    (project / "agent.py").write_text(AGENT)
    (project / "test_agent.py").write_text(TESTS)

    tested = run(scripts / "pytest", "--strict-markers", cwd=project, exit_code=1)
    linted = run(scripts / "prefixguard", "lint", "agent.py", cwd=project, exit_code=1)
    explained = run(scripts / "prefixguard", "explain", "PG001", cwd=project)

    assert "1 failed, 1 passed" in tested
    assert "agent.py:5" in tested
    assert "agent.py:5" in linted
    assert "PG001" in explained
    assert list((tmp_path / "venv").glob("lib/*/site-packages/pytest_prefixguard/py.typed"))
