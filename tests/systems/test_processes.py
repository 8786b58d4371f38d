"""Starting, confining and ending programs."""

import ctypes
import os
import subprocess
import sys
import threading
import zipfile
from pathlib import Path
from types import ModuleType, SimpleNamespace

import pytest

from pytest_prefixguard.capture import launches
from pytest_prefixguard.capture.launches import Launch, before_each_launch
from pytest_prefixguard.capture.subprocesses.bootstrap import add_bootstrap
from pytest_prefixguard.lint.workers import deeply
from pytest_prefixguard.mutations import date_command
from pytest_prefixguard.mutations.git import state
from pytest_prefixguard.mutations.git.commands import GitUse
from pytest_prefixguard.sandbox import kernel, patching, paths
from pytest_prefixguard.sandbox.network_guard import NetworkBlocked, NetworkGuard
from pytest_prefixguard.system import processes
from pytest_prefixguard.trials.child import inside_subprocess
from pytest_prefixguard.trials.command import program

GIT = r"C:\Program Files\Git\cmd\git.EXE"


def launch_of(*words, shell=False):
    return Launch(list(words), {}, Path(), shell)


@pytest.mark.parametrize(
    "launch",
    [
        launch_of(GIT, "status"),
        launch_of("git status"),
        launch_of(f'"{GIT}" status'),
        launch_of(f'"{GIT}" status', shell=True),
    ],
)
def test_git_is_known_in_windows_command_lines(pretend, launch):
    pretend("win32", launches)
    assert GitUse.of(launch) == (True, False, not launch.shell)


def test_git_goes_missing_without_a_shell_script(tmp_path):
    (tmp_path / "git.exe").touch()
    path = os.pathsep.join(["tools", str(tmp_path), "more"])
    assert state._path_without_git({"PATH": path}) == os.pathsep.join(["tools", "more"])


@pytest.mark.parametrize(
    ("launch", "asks"),
    [
        (launch_of("date /t", shell=True), True),
        (launch_of("echo %TIME%", shell=True), True),
        (launch_of("CMD.EXE", "/c", "time /t"), True),
        (launch_of("pwsh", "-Command", "Get-Date"), True),
        (launch_of(r"C:\Git\usr\bin\date.exe", "+%H"), True),
        (launch_of("git log --date=short --format=date", shell=True), False),
    ],
)
def test_a_command_that_asks_windows_for_the_time_is_noticed(
    pretend, monkeypatch, tmp_path, launch, asks
):
    pretend("win32", launches, date_command)
    monkeypatch.setattr(date_command, "unmoved", [])
    date_command.install(tmp_path)(launch)
    assert bool(date_command.unmoved) == asks


@pytest.mark.posix
def test_what_windows_cannot_mutate_is_unchecked(guarded, pytester):
    pytester.makepyfile(
        as_on_windows="""
        from pytest_prefixguard.capture.launches import before_each_launch
        from pytest_prefixguard.mutations import date_command, timezone

        timezone.time = None
        noticing = before_each_launch(date_command._note_if_it_asks)
        noticing.__enter__()
        """
    )
    run = guarded(
        """
        import subprocess

        def test_date(prefixguard):
            year = lambda: subprocess.check_output("date +%C", shell=True, text=True)
            prefixguard.assert_stable(year, mutations=["clock"])

        def test_zone(prefixguard):
            prefixguard.assert_stable(lambda: "Be brief.", mutations=["timezone"])
        """,
        plugins=["as_on_windows"],
    )
    assert "the clock cannot be moved for the command `date +%C`" in run.failures["test_date"]
    assert "cannot change the time zone" in run.failures["test_zone"]
    assert all("PrefixUnchecked" in text for text in run.failures.values())


def test_multiprocessing_on_windows_starts_a_captured_python(monkeypatch):
    winapi = ModuleType("_winapi")
    winapi.CreateProcess = lambda *arguments: arguments[6]
    monkeypatch.setitem(sys.modules, "_winapi", winapi)
    monkeypatch.setenv("SYSTEMROOT", r"C:\Windows")
    line = '"python.exe" "-c" "spawn_main()" "--multiprocessing-fork"'
    with before_each_launch(add_bootstrap):
        environment = winapi.CreateProcess("python.exe", line, None, None, False, 0, {}, None, None)
    assert environment["PYTHONPATH"].endswith("startup")
    assert environment["SYSTEMROOT"] == r"C:\Windows"


def test_asyncio_on_windows_stays_on_this_machine(monkeypatch):
    class IocpProactor:
        def connect(self, sock, address):
            return address

    events = SimpleNamespace(IocpProactor=IocpProactor)
    monkeypatch.setattr(patching, "when_imported", lambda name, patch: patch(events))
    patching.wrap_windows_connect(NetworkGuard()._checked_send)
    sock = SimpleNamespace(family=2)
    assert IocpProactor().connect(sock, ("127.0.0.1", 80)) == ("127.0.0.1", 80)
    with pytest.raises(NetworkBlocked):
        IocpProactor().connect(sock, ("elsewhere.invalid", 80))


@pytest.mark.posix
def test_a_program_is_found_by_its_suffix_and_ends_with_its_job(win32, pretend, monkeypatch):
    pretend("win32", program)
    monkeypatch.setattr(paths, "current", paths.Layout("scratch", "project", "home"))
    monkeypatch.setattr(program.shutil, "which", {"npx": sys.executable}.get)
    running = program.Program(["npx", "-c", "input()"])
    [(job, _)] = win32.calls("AssignProcessToJobObject")
    [(_, _, limits, size)] = win32.calls("SetInformationJobObject")
    running.stop()
    assert (limits.contents.basic.flags, size) == (0x2000, 144)
    assert ctypes.string_at(limits, 20)[16:] == (0x2000).to_bytes(4, "little")
    assert win32.calls("OpenProcess")[0][2] == running.process.pid
    assert win32.calls("CloseHandle")[-1] == (job,)


def test_an_installed_program_is_read_from_its_exe(tmp_path):
    (script := tmp_path / "shop.exe").write_bytes(b"MZ launcher #!python.exe\r\n")
    with zipfile.ZipFile(script, "a") as archive:
        archive.writestr("__main__.py", "from shop.cli import main\r\nsys.exit(main())\r\n")
    assert inside_subprocess._ENTRY_POINT.search(inside_subprocess._code_of(script))[1] == b"shop"


def test_the_rerun_line_is_quoted_for_cmd(pretend):
    pretend("win32", processes)
    assert processes.quoted("test_a.py::test_b") == "test_a.py::test_b"
    assert processes.quoted("test_a.py::test_b[c d]") == '"test_a.py::test_b[c d]"'


def test_a_stack_that_cannot_be_had_is_a_plain_error(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    with pytest.raises(OSError, match="could not get 255 MiB"):
        deeply(lambda: 1)


@pytest.fixture
def sandbox_exec(pretend, monkeypatch, tmp_path):
    def install(script):
        (tmp_path / "sandbox-exec").write_text(f"#!/bin/sh\n{script}")
        (tmp_path / "sandbox-exec").chmod(0o755)

    pretend("darwin", kernel)
    monkeypatch.delenv(kernel.SWITCH, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    kernel._sandbox_exec.cache_clear()
    yield install
    kernel._sandbox_exec.cache_clear()


@pytest.mark.posix
def test_inside_another_sandbox_macos_does_without_its_own(sandbox_exec):
    sandbox_exec("echo 'sandbox_apply: Operation not permitted' >&2; exit 71")
    assert kernel.command_prefix(["/scratch"], {}) == []
    assert not kernel.restrict_this_process(["/scratch"])


@pytest.mark.posix
def test_a_child_keeps_its_library_path_under_sandbox_exec(sandbox_exec):
    sandbox_exec('shift 2; unset DYLD_FALLBACK_LIBRARY_PATH; exec "$@"')
    prefix = kernel.command_prefix(["/scratch"], {"DYLD_FALLBACK_LIBRARY_PATH": "/opt/my lib"})
    script = (
        "import os, sys; from pytest_prefixguard.sandbox import kernel; sys.platform = 'darwin'; "
        "print(os.environ['DYLD_FALLBACK_LIBRARY_PATH'], "
        "kernel.restrict_this_process([]))"
    )
    output = subprocess.check_output([*prefix, sys.executable, "-c", script], text=True)
    assert output == "/opt/my lib True\n"
