"""Private, open and read-only files, and links without the privilege to make them."""

import ctypes
import errno
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from pytest_prefixguard import atomic, record
from pytest_prefixguard.mutations.git.changes import Changes
from pytest_prefixguard.sandbox import archive, working_copy
from pytest_prefixguard.sandbox.git import Repository
from pytest_prefixguard.sandbox.paths import Layout
from pytest_prefixguard.sandbox.snapshot import take_snapshot
from pytest_prefixguard.system import files

PARSE_SDDL = "ConvertStringSecurityDescriptorToSecurityDescriptorW"
GENERIC_READ, FILE_APPEND_DATA, CREATE_NEW = 0x8000_0000, 4, 1


def test_a_trace_is_private_and_can_only_be_appended_to(win32, pretend, tmp_path):
    pretend("win32", files)
    with record(path := tmp_path / "trace.jsonl"):
        pass
    [(name, access, _, security, *_)] = win32.calls("CreateFileW")
    assert (name, access) == (str(path), GENERIC_READ | FILE_APPEND_DATA)
    assert security.contents.length == ctypes.sizeof(security.contents)
    assert {call[0] for call in win32.calls(PARSE_SDDL)} == {
        "D:P(A;;FA;;;SY)(A;;FA;;;BA)(A;;FA;;;OW)"
    }
    assert [call[0] for call in win32.calls("SetFileSecurityW")] == [str(path)]


def test_a_private_page_is_private_from_its_creation(win32, pretend, tmp_path):
    pretend("win32", files)
    atomic.write_atomically(path := tmp_path / "page.html", b"prompts", private=True)
    assert [call[4] for call in win32.calls("CreateFileW")] == [CREATE_NEW]
    assert path.read_bytes() == b"prompts"


def test_a_file_that_is_open_for_a_moment_is_still_replaced(pretend, monkeypatch, tmp_path):
    pretend("win32", files)
    refusals, replace = [PermissionError()] * 2, Path.replace

    def replace_unless_open(path, target):
        if refusals:
            raise refusals.pop()
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", replace_unless_open)
    atomic.write_atomically(tmp_path / "baseline.json", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"new"]


def test_read_only_files_are_removed(pretend, monkeypatch, tmp_path):
    def unlink(path, real=os.unlink, **options):
        if not os.lstat(path, **options).st_mode & stat.S_IWRITE:
            raise PermissionError(errno.EACCES, "Access is denied")
        real(path, **options)

    (objects := tmp_path / "objects").mkdir()
    (objects / "ab").touch(0o444)
    monkeypatch.setattr(os, "unlink", unlink)
    pretend("win32", files)
    files.remove_tree(objects)
    assert not objects.exists()


@pytest.mark.parametrize(("tag", "is_folder"), [(0xA0000003, False), (0x9000701A, True), (0, True)])
def test_a_junction_is_a_link_and_a_onedrive_folder_is_not(pretend, tag, is_folder):
    pretend("win32", files)
    status = SimpleNamespace(st_mode=stat.S_IFDIR, st_reparse_tag=tag)
    entry = SimpleNamespace(is_dir=lambda **_: True, stat=lambda **_: status)
    assert files.is_folder(entry) == is_folder


@pytest.fixture
def unprivileged(pretend, monkeypatch, tmp_path):
    """Copy a project where only junctions can be made, and a folder keeps no mode."""
    if sys.platform == "win32":
        pytest.skip("a symbolic link stands for a junction")

    def refuse(*arguments, **options):
        raise OSError("A required privilege is not held by the client")

    project = tmp_path / "work" / "app"
    (project / ".venv").mkdir(parents=True)
    (project / ".venv" / "pyvenv.cfg").touch()
    (project / ".gitignore").write_text("*.db")
    with (project / "large.db").open("wb") as large:
        large.truncate(51 * 2**20)
    (project.parent / "shared.env").write_text("shared")
    Repository(shutil.which("git"), project).create()
    folder = tmp_path / "pg" / "snapshot"
    folder.parent.mkdir()
    snapshot = take_snapshot(project, project, shutil.which("git"), folder, home=None)
    layout = Layout(str(tmp_path / "pg" / "child"), snapshot.project, "")
    winapi = SimpleNamespace(CreateJunction=os.symlink)
    monkeypatch.setitem(sys.modules, "_winapi", winapi)
    monkeypatch.setattr(shutil, "copy2", shutil.copyfile)
    pretend("win32", archive, working_copy, symlink=refuse, mkdir=lambda path, _: os.mkdir(path))
    return SimpleNamespace(
        project=Path(layout.in_copy(snapshot.project)),
        copy=lambda: working_copy.WorkingCopy(layout, snapshot),
        forbid_junctions=lambda: setattr(winapi, "CreateJunction", refuse),
    )


def test_a_copy_without_links_has_every_file_and_starts_unchanged(unprivileged, tmp_path):
    copy, project = unprivileged.copy(), unprivileged.project
    assert (project / ".venv" / "pyvenv.cfg").exists()
    assert (project / "large.db").stat().st_size == 51 * 2**20
    start = copy.checkpoint()
    (shared := project.parent / "shared.env").write_text("changed")
    copy.may_have_changed = True
    assert copy.restore(start) == [str(shared)]
    assert shared.read_text() == (tmp_path / "work" / "shared.env").read_text() == "shared"


def test_a_folder_that_cannot_be_linked_is_reported(unprivileged):
    unprivileged.forbid_junctions()
    with pytest.raises(OSError, match=r"\.venv; turn on Windows' Developer Mode"):
        unprivileged.copy()


def test_a_new_file_that_is_open_stays(unprivileged, pretend):
    def unlink(path):
        error = PermissionError()
        error.winerror = 32
        raise error

    copy = unprivileged.copy()
    start = copy.checkpoint()
    (database := unprivileged.project / "new.db").touch()
    pretend("win32", files, unlink=unlink)
    copy.may_have_changed = True
    assert copy.restore(start) == [str(database)]
    assert database.exists()


def test_each_folder_turns_dirty_where_files_have_no_executable_bit(tmp_path):
    repository = Repository(shutil.which("git"), tmp_path)
    repository.create()
    repository.configure("[core]\nfileMode = false\n[prefixguard]\neditable = .\n")
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "agent.py").touch()
    repository.run("add", "src")
    repository.run("commit", "--message=Add the agent")
    changes = Changes(repository, ["git-dirty"])
    changes.apply()
    assert repository.run("status", "--porcelain", "src") == "M  src/agent.py"
    changes.undo()
    assert repository.run("status", "--porcelain") == ""


def test_processes_that_append_at_once_lose_nothing(tmp_path):
    """It means most on Windows itself."""
    script = (
        "import sys; from pytest_prefixguard.system.files import open_private\n"
        "with open_private(sys.argv[1]) as file:\n"
        "    for _ in range(500): file.write(sys.argv[2].encode() * 99 + b'\\n')"
    )
    log = tmp_path / "log"
    writers = [subprocess.Popen([sys.executable, "-c", script, log, name]) for name in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert sorted(log.read_bytes().split(b"\n")[:-1]) == [b"a" * 99] * 500 + [b"b" * 99] * 500
