"""Make scratch repositories, and run git in them."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

# A commit hook sets these, and they would aim any git command at the user's repository.
REPOSITORY_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
    "GIT_GRAFT_FILE",
    "GIT_SHALLOW_FILE",
)
# With these, the same commit has the same hash in every process.
FIXED_DATES = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "1700000000 +0000")

_NAME, _EMAIL = "prefixguard", "prefixguard@example.invalid"
_OWN_ENVIRONMENT = {
    **FIXED_DATES,
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_DEFAULT_REF_FORMAT": "files",
    "GIT_AUTHOR_NAME": _NAME,
    "GIT_AUTHOR_EMAIL": _EMAIL,
    "GIT_COMMITTER_NAME": _NAME,
    "GIT_COMMITTER_EMAIL": _EMAIL,
}
_SETTINGS = """\
[core]
bare = false
hooksPath = no-hooks
fsmonitor = false
[commit]
gpgSign = false
[gc]
auto = 0
"""

# Taken before any patch, so that our own commands are neither redirected nor mocked.
_start = subprocess.Popen.__init__
_communicate = subprocess.Popen.communicate


class _OwnProcess(subprocess.Popen[bytes]):
    __init__ = _start
    communicate = _communicate


class GitError(OSError):
    """One of our own git commands failed."""


def without_repository(environment: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in environment.items() if key not in REPOSITORY_VARIABLES}


@dataclass(frozen=True)
class Repository:
    git: str
    """The real executable."""
    path: Path

    @property
    def git_dir(self) -> Path:
        return self.path / ".git"

    def run(self, *args: str, check: bool = True) -> str:
        """The command's output, or "" where it fails and `check` is off."""
        environment = {k: v for k, v in os.environ.items() if not k.startswith("GIT_")}
        process = _OwnProcess(
            [self.git, "-c", "safe.directory=*", "-c", "core.fsmonitor=false", *args],
            cwd=self.path,
            env=environment | _OWN_ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        output, errors = process.communicate()
        if process.returncode and check:
            raise GitError(f"git {args[0]} failed in {self.path}: {os.fsdecode(errors).strip()}")
        return "" if process.returncode else os.fsdecode(output).strip()

    def head(self) -> str:
        """HEAD's hash, or "" before the first commit."""
        return self.run("rev-parse", "--verify", "--quiet", "HEAD", check=False)

    def create(self) -> None:
        """Make a small, clean repository with one tagged commit on `main`."""
        self.path.mkdir(parents=True, exist_ok=True)
        self.run("init", "--quiet", "--initial-branch=main")
        self._configure("notes.txt", f"[user]\nname = {_NAME}\nemail = {_EMAIL}\n")
        (self.path / "README.md").write_bytes(b"# A scratch project\n")
        (self.path / "notes.txt").write_bytes(b"Nothing yet.\n")
        self.run("add", "--all")
        self.run("commit", "--quiet", "--message=Start the project")
        self.run("tag", "--annotate", "--message=First release", "v0.1.0")

    def copy_from(self, source: "Repository") -> None:
        """Make a clean checkout with the source's history, refs and remotes. It is only read."""
        self.path.mkdir(parents=True)
        self.run("clone", "--quiet", "--mirror", "--shared", str(source.path), ".git")
        self._configure(".")
        self.run("config", "--remove-section", "remote.origin")
        wanted = r"^(remote\..*\.(url|fetch)|branch\..*\.(remote|merge)|user\.(name|email))$"
        settings = source.run("config", "--null", "--get-regexp", wanted, check=False)
        for setting in filter(None, settings.split("\0")):
            key, _, value = setting.partition("\n")
            self.run("config", "--add", key, value)
        # A clone picks a branch for a detached HEAD, which CI checkouts have.
        if not source.run("symbolic-ref", "--quiet", "HEAD", check=False):
            self.run("update-ref", "--no-deref", "HEAD", source.head())
        self.run("reset", "--quiet", "--hard")

    def _configure(self, editable: str, more: str = "") -> None:
        """`editable` is a pathspec for the files that `git-dirty` may edit."""
        with (self.git_dir / "config").open("a", encoding="utf-8") as config:
            config.write(f"{_SETTINGS}[prefixguard]\neditable = {editable}\n{more}")
