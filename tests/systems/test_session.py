"""A real session in which the parent and the children take another system's branches."""

import os

import pytest

pytestmark = pytest.mark.posix

STARTUP = """
import importlib, os, sys, types

class Sys:
    platform = os.environ["SIMULATED"]
    def __getattr__(self, name):
        return getattr(sys, name)

if Sys.platform == "win32":
    windows = sys.modules["pytest_prefixguard.system.windows"] = types.ModuleType("windows")
    windows.Job = lambda pid: None
modules = "sandbox.kernel sandbox.working_copy trials.parent.process trials.child.ipc"
for name in modules.split():
    importlib.import_module(f"pytest_prefixguard.{name}").sys = Sys()
"""
TESTS = """
import os, pathlib, time, pytest

def test_stable(prefixguard):
    prefixguard.assert_stable(lambda: "Be brief.")

def test_clock(prefixguard):
    prefixguard.assert_stable(lambda: time.strftime("It is %H:%M."))

@pytest.fixture
def server():
    yield
    if "pg-" in os.getcwd():
        pathlib.Path(os.environ["STOPPED"]).touch()

def test_hangs(prefixguard, server):
    while "pg-" in os.getcwd():
        time.sleep(0.05)
    prefixguard.assert_stable(lambda: "Be brief.")
"""


@pytest.fixture
def simulate(guarded, monkeypatch, tmp_path):
    def run(platform, *args):
        (tmp_path / "sitecustomize.py").write_text(STARTUP)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
        monkeypatch.setenv("SIMULATED", platform)
        return guarded(TESTS, "--prefixguard-mutations=clock", *args)

    return run


def test_children_start_under_sandbox_exec(simulate, monkeypatch, tmp_path):
    script = tmp_path / "sandbox-exec"
    script.write_text(f'#!/bin/sh\necho "$2" >> "{tmp_path}/profiles"; shift 2; exec "$@"')
    script.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    run = simulate("darwin", "-k", "not hangs")
    run.assert_failed_only("test_clock")
    assert run.mutations("test_clock") == ["clock"]
    assert "/pg-" in (tmp_path / "profiles").read_text()


def test_a_hung_child_tears_its_fixtures_down_without_a_signal(simulate, monkeypatch, tmp_path):
    monkeypatch.setenv("STOPPED", str(stopped := tmp_path / "stopped"))
    run = simulate(
        "win32", "-k", "hangs", "--prefixguard-timeout=1", f"--prefixguard-writable={stopped}"
    )
    assert "a child process hung" in run.failures["test_hangs"]
    assert stopped.exists()
