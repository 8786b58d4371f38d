"""Drives, backslashes, case and Python's own folders."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import pytest_prefixguard
from pytest_prefixguard.cli import main
from pytest_prefixguard.lint.report import formats
from pytest_prefixguard.sandbox import paths as sandbox_paths
from pytest_prefixguard.sandbox import write_guard
from pytest_prefixguard.sandbox.paths import Layout
from pytest_prefixguard.system import paths

SCRATCH, COPY = r"C:\Temp\pg-1\a", r"C:\Temp\pg-1\a\copy"
AGENT = """\
import datetime

def ask(client):
    now = datetime.datetime.now()
    client.messages.create(model="m", system=f'''It is
{now}''', messages=[])  # é → ✓
"""


@pytest.fixture
def layout(windows_paths):
    windows_paths(sandbox_paths, write_guard)
    return Layout(SCRATCH, r"D:\My Work\app", r"C:\Users\ann")


def test_a_file_on_another_drive_is_shown_whole(windows_paths):
    windows_paths(paths, formats)
    assert formats.shown(r"D:\app\src\agent.py", r"d:\App") == "src/agent.py"
    assert paths.relative(r"D:\app\agent.py", r"C:\work") == "D:/app/agent.py"
    assert paths.common_folder([r"D:\app\a.py", r"D:\app\b.py"]) == r"D:\app"
    assert paths.common_folder([r"D:\app\a.py", r"C:\app\b.py"]) == ""


def test_no_other_module_makes_the_calls_that_raise_across_drives():
    package = Path(pytest_prefixguard.__file__).parent
    callers = {
        path.relative_to(package).as_posix()
        for path in package.rglob("*.py")
        if re.search(rb"\b(relpath|commonpath)\(", path.read_bytes())
    }
    within_one_folder = {"sandbox/folder_changes.py", "sandbox/working_copy.py"}
    assert callers - within_one_folder == {"system/paths.py"}


def test_a_named_file_is_spelled_as_its_folder_lists_it(pretend, tmp_path):
    (stored := tmp_path / "src" / "cafe\u0301.py").parent.mkdir()
    stored.touch()
    typed = tmp_path / "SRC" / "Caf\u00e9.py"
    pretend("darwin", paths)
    assert paths.as_stored(typed).exists() == typed.exists()  # no name is guessed
    paths.os.path = type("CaseBlind", (), {"lexists": lambda path: True})
    assert paths.as_stored(typed) == stored


@pytest.mark.parametrize("charset", ["cp437", "cp1252"])
def test_crlf_source_is_linted_on_a_console_that_lacks_its_characters(
    tmp_path, monkeypatch, charset
):
    monkeypatch.chdir(tmp_path)
    outputs = []
    for ending in ("\n", "\r\n"):
        Path("agent→.py").write_bytes(AGENT.replace("\n", ending).encode())
        result = CliRunner(charset).invoke(main, ["lint", "--no-cache"], catch_exceptions=False)
        outputs.append(result.output)
    assert "agent\\u2192.py:4:11" in outputs[0]
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize("path", [r"D:\My Work\app\a.py", r"\\server\share\app\a.py", "D:"])
def test_each_drive_is_one_folder_of_the_copy(layout, path):
    copied = layout.in_copy(path)
    assert copied.startswith(COPY + "\\")
    assert "\\\\" not in copied
    assert layout.as_original(f"in {copied}") == f"in {path}"


def test_the_copy_is_known_in_any_spelling(layout):
    assert layout.as_original("c:/temp/pg-1/a/copy/D/app") == "D:/app"
    assert layout.as_original(repr(layout.in_copy(r"D:\app"))) == repr(r"D:\app")


@pytest.mark.parametrize("project", [r"D:\My Work\app", "D:/My Work/app", r"d:\my work\APP"])
def test_the_project_is_moved_in_any_spelling(layout, project):
    moved = layout.with_project_moved(rf"--log={project}\a.log")
    assert moved.lower() == rf"--log={COPY}\D\My Work\app\a.log".lower()
    assert layout.with_project_moved(f"{project}-old") == f"{project}-old"


@pytest.mark.parametrize("path", [r"\\.\nul", r"\\.\pipe\pyc-1", rf"\\?\{SCRATCH}\tmp\a"])
def test_windows_devices_and_long_paths_can_be_written(layout, path):
    guard = write_guard.WriteGuard(layout, (), kernel_helps=False)
    guard._audit("open", (path, "w", os.O_WRONLY))
    guard._audit("sqlite3.connect", ("file:///C:/Temp/pg-1/a/tmp/a.db",))
    assert guard.refused == []


@pytest.mark.parametrize("event", ["_winapi.CopyFile2", "_winapi.CreateJunction"])
def test_windows_own_ways_to_write_are_refused_outside_the_copy(layout, event):
    guard = write_guard.WriteGuard(layout, (), kernel_helps=False)
    with pytest.raises(PermissionError):
        guard._audit(event, (rf"{COPY}\D\a", r"D:\My Work\app\b", 0))


def test_homebrews_standard_library_is_not_blamed():
    script = """
import json, sysconfig
sysconfig.get_path = lambda name: "/opt/homebrew/opt/python/lib/python3"
from pytest_prefixguard.mutations.reads import owner
print(owner(json.dumps.__code__.co_filename), owner("/Users/ann/app/agent.py"))
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.split() == ["ignored", "project"]
