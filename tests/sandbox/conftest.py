import json
import os
import shutil
import stat
import subprocess
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from textwrap import dedent

import pytest

from pytest_prefixguard.sandbox import kernel

CASES = Path(__file__).with_name("cases")
_REPOSITORY_STATE = (
    "for-each-ref",
    "ls-files --stage",
    "stash list",
    "status --porcelain --branch",
    "worktree list --porcelain",
    "config --local --list",
    "reflog",
)


class Machine:
    """A user's folders. Unlike pytester's, the home folder is not the project."""

    def __init__(self, top, guarded, monkeypatch):
        self.top, self._guarded, self._monkeypatch = top, guarded, monkeypatch
        self.project, self.home, self.outside = top / "project", top / "home", top / "outside"
        self.clear()

    def clear(self):
        shutil.rmtree(self.top, ignore_errors=True)
        for folder in (self.project, self.home, self.outside):
            folder.mkdir(parents=True)
        self.write({".gitconfig": "[user]\nname = Ann\nemail = ann@example.invalid\n"}, self.home)

    def write(self, files, folder=None):
        for name, text in files.items():
            path = (folder or self.project) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(dedent(text), encoding="utf-8")
            if text.startswith("#!"):
                path.chmod(0o755)

    def git(self, *args, folder=None):
        return subprocess.run(
            ["git", *map(str, args)], cwd=folder or self.project, capture_output=True, text=True
        ).stdout

    def commit(self, folder=None):
        for command in ("init -b main", "add --all", "commit -m Start"):
            self.git(*command.split(), folder=folder)

    def run(self, source, *args, plugins=()):
        """The tests can import `ask` from `model`."""
        self.write({"pytest.ini": ""} if not list(self.project.glob("py*.*")) else {})
        self.write({"test_agent.py": source} if source else {})
        shutil.copy(CASES / "model.py", self.project)
        self._monkeypatch.chdir(self.project)
        return self._guarded(None, "-p", "no:cacheprovider", *args, plugins=plugins)

    def state(self):
        """Every file, and what git says of every repository."""
        found = {}
        for parent, folders, names in os.walk(self.top):
            folders[:] = [name for name in folders if not name.endswith(".git")]
            for path in (Path(parent, name) for name in (*folders, *names)):
                mode = path.lstat().st_mode
                content = path.read_bytes() if stat.S_ISREG(mode) else None
                found[str(path.relative_to(self.top))] = stat.filemode(mode), content
        for marker in self.top.rglob("*.git"):
            folder = marker.parent if marker.name == ".git" else marker
            for command in _REPOSITORY_STATE:
                found[f"{folder}: git {command}"] = self.git(*command.split(), folder=folder)
        return found


@pytest.fixture
def machine(pytester, guarded, monkeypatch):
    top = pytester.path / "machine"
    for name in [name for name in os.environ if name.startswith("XDG_")]:
        monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(top / "home"))
    monkeypatch.setenv("OUTSIDE", str(top / "outside"))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    for name in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
        monkeypatch.setenv(name, "1600000000 +0000")
    return Machine(top, guarded, monkeypatch)


@pytest.fixture(params=["kernel", "no-kernel"])
def with_and_without_kernel(request, monkeypatch):
    if request.param == "kernel":
        probe = f"from {kernel.__name__} import *; assert restrict_this_process([])"
        if subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode:
            pytest.skip("this kernel cannot confine a process")
    monkeypatch.setenv("PREFIXGUARD_KERNEL_SANDBOX", str(int(request.param == "kernel")))


class _Provider(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.server.hits[self.path] += 1
        content = [{"type": "text", "text": "real"}]
        body = json.dumps({"type": "message", "role": "assistant", "content": content}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def hits(monkeypatch):
    """The requests, by path, to a loopback server that stands for a paid API."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Provider) as server:
        server.hits = Counter()
        monkeypatch.setenv("MODEL_URL", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.hits
        server.shutdown()
