"""Libraries, hooks and other programs act once too."""

import ctypes
import errno
import shutil
import socket
import sys

import pytest

COMMITS = """
    import subprocess
    import dulwich.porcelain, git, pygit2, pytest
    from model import ask

    @pytest.mark.prefixguard
    def test_commits():
        ask()
        dulwich.porcelain.commit(".", message=b"dulwich", no_verify=True)
        git.Repo(".").git.commit(message="GitPython", allow_empty=True, no_verify=True)
        repository = pygit2.Repository(".")
        author, head = repository.default_signature, repository.head.peel()
        repository.create_commit("HEAD", author, author, "pygit2", head.tree_id, [head.id])
        subprocess.run("git commit --allow-empty -m git".split(), check=True)
"""
SENDS = """
    import json, subprocess, pytest
    from model import ask, body, url

    @pytest.mark.prefixguard
    def test_sends():
        ask()
        subprocess.run([*{command!r}, json.dumps(body()), url()], check=True)
"""
FETCH = "fetch(process.argv[2], {method: 'POST', body: process.argv[1]}).then(r => r.text())"
CONNECTS = """
    import ctypes, os, socket, struct

    def connect(port):
        # Native code, which no audit hook sees.
        libc = ctypes.CDLL(None, use_errno=True)
        address = struct.pack("=H", socket.AF_INET) + struct.pack("!H4B8x", port, 127, 0, 0, 1)
        with socket.socket() as client:
            return libc.connect(client.fileno(), address, len(address)) and ctypes.get_errno()

    def test_ports(prefixguard, tmp_path):
        if "pg-" in os.environ.get("TMPDIR", ""):
            assert connect(443) == {expected}
            assert connect({other_port}) == 0
            (tmp_path / "folder").mkdir()
            (tmp_path / "file").touch()
            os.rename(tmp_path / "file", tmp_path / "folder/file")
        prefixguard.assert_stable(lambda: "Be brief.")
"""


@pytest.mark.posix
def test_libraries_commit_once_and_hooks_run_once(machine, hits, monkeypatch):
    for library in ("dulwich", "git", "pygit2"):
        pytest.importorskip(library)
    monkeypatch.setenv("PREFIXGUARD_KERNEL_SANDBOX", "0")
    machine.write({"guide.md": "Be brief."})
    machine.commit()
    machine.write({".git/hooks/pre-commit": '#!/bin/sh\nprintf x >> "$OUTSIDE/hook"'})
    machine.run(COMMITS).assert_failed_only()
    subjects = machine.git("log", "--format=%s").split()
    assert subjects == ["git", "pygit2", "GitPython", "dulwich", "Start"]
    assert (machine.outside / "hook").read_text() == "x"


@pytest.mark.parametrize("command", [["wget", "-qO-", "--post-data"], ["node", "-e", FETCH]])
def test_another_program_reaches_the_provider_once(machine, hits, command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    machine.run(SENDS.format(command=command)).assert_failed_only()
    assert hits.total() == 2


@pytest.mark.skipif(sys.platform != "linux", reason="it needs Landlock")
def test_the_kernel_refuses_the_https_port(guarded, monkeypatch):
    monkeypatch.delenv("PREFIXGUARD_KERNEL_SANDBOX", raising=False)
    if ctypes.CDLL(None).syscall(444, None, 0, 1) < 4:
        pytest.skip("this kernel's Landlock knows no ports")
    try:
        listener = socket.create_server(("127.0.0.1", 443))
    except OSError:
        pytest.skip("we cannot listen on that port ourselves")
    with listener, socket.create_server(("127.0.0.1", 0)) as other:
        for expected, flags in ((0, ["--prefixguard-allow-hosts=localhost"]), (errno.EACCES, [])):
            source = CONNECTS.format(expected=expected, other_port=other.getsockname()[1])
            guarded(source, *flags).assert_failed_only()
