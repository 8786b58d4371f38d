"""Libraries, hooks and other programs act once too."""

import ctypes
import errno
import shutil
import socket
import subprocess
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
import socket, sys
from pytest_prefixguard.sandbox.kernel import restrict_this_process
restrict_this_process([], allows_https=sys.argv[1] == "allowed")
sys.exit(socket.socket().connect_ex(("127.0.0.1", 443)))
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
def test_the_kernel_refuses_the_https_port(monkeypatch):
    monkeypatch.delenv("PREFIXGUARD_KERNEL_SANDBOX", raising=False)
    if ctypes.CDLL(None).syscall(444, None, 0, 1) < 4:
        pytest.skip("this kernel's Landlock knows no ports")
    try:
        listener = socket.create_server(("127.0.0.1", 443))
    except OSError:
        pytest.skip("we cannot listen on that port ourselves")
    with listener:
        assert subprocess.call([sys.executable, "-c", CONNECTS, "allowed"]) == 0
        assert subprocess.call([sys.executable, "-c", CONNECTS, "refused"]) == errno.EACCES
