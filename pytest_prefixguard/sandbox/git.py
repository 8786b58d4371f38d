"""Run our own git commands, and make small scratch repositories."""

import os
import subprocess
import sys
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
QUIET_SETTINGS = """
[core]
bare = false
hooksPath = no-hooks
fsmonitor = false
longpaths = true
[commit]
gpgSign = false
[tag]
gpgSign = false
[gc]
auto = 0
[maintenance]
auto = false
"""

_NAME, _EMAIL = "prefixguard", "prefixguard@example.invalid"
_OWN_ENVIRONMENT = {
    **FIXED_DATES,
    "GIT_DEFAULT_REF_FORMAT": "files",
    "GIT_AUTHOR_NAME": _NAME,
    "GIT_AUTHOR_EMAIL": _EMAIL,
    "GIT_COMMITTER_NAME": _NAME,
    "GIT_COMMITTER_EMAIL": _EMAIL,
}
# Git for Windows knows `/dev/null` too.
_NO_USER_SETTINGS = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}


class _OwnProcess(subprocess.Popen[bytes]):
    """A `Popen` whose methods were bound before any patch, so that no mock sees our commands."""

    __init__ = subprocess.Popen.__init__
    communicate = subprocess.Popen.communicate
    wait = subprocess.Popen.wait


class GitError(OSError):
    """One of our own git commands failed."""


def _decoded(output: bytes) -> str:
    """On Windows, `os.fsdecode` would raise for a commit message that is not UTF-8."""
    return output.decode(sys.getfilesystemencoding(), "surrogateescape")


def without_repository(environment: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in environment.items() if key not in REPOSITORY_VARIABLES}


def find_checkout(folder: Path) -> Path | None:
    """The top of the working tree that holds `folder`."""
    return next((up for up in (folder, *folder.parents) if os.path.exists(up / ".git")), None)


@dataclass(frozen=True)
class Repository:
    git: str
    """The real executable."""
    path: Path
    separate_git_dir: Path | None = None
    """Set to work on the user's own tree, with their settings but with a git folder of ours."""

    @property
    def git_dir(self) -> Path:
        return self.separate_git_dir or self.path / ".git"

    def run(self, *args: str, check: bool = True, stdin: bytes = b"") -> str:
        """The command's output, or "" where it fails and `check` is off."""
        environment = {k: v for k, v in os.environ.items() if not k.startswith("GIT_")}
        environment |= _OWN_ENVIRONMENT | ({} if self.separate_git_dir else _NO_USER_SETTINGS)
        process = _OwnProcess(
            [self.git, f"--git-dir={self.git_dir}", "--work-tree=.", *args],
            cwd=self.path,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        output, errors = process.communicate(stdin)
        if process.returncode and check:
            raise GitError(f"git {args[0]} failed in {self.path}: {_decoded(errors).strip()}")
        return "" if process.returncode else _decoded(output).removesuffix("\n")

    def head(self) -> str:
        """HEAD's hash, or "" before the first commit."""
        return self.run("rev-parse", "--verify", "--quiet", "HEAD", check=False)

    def configure(self, settings: str) -> None:
        with (self.git_dir / "config").open("a", encoding="utf-8") as config:
            config.write(settings)

    def create(self, *, ignores_other_files: bool = False) -> None:
        """Make a small, clean repository with one tagged commit on `main`."""
        self.path.mkdir(parents=True, exist_ok=True)
        self.run("init", "--quiet", "--initial-branch=main", "--template=")
        self.configure(f"{QUIET_SETTINGS}[user]\nname = {_NAME}\nemail = {_EMAIL}\n")
        self.configure("[prefixguard]\neditable = notes.txt\n")
        (self.path / "README.md").write_bytes(b"# A scratch project\n")
        (self.path / "notes.txt").write_bytes(b"Nothing yet.\n")
        self.run("add", "README.md", "notes.txt")
        self.run("commit", "--quiet", "--message=Start the project")
        self.run("tag", "--annotate", "--message=First release", "v0.1.0")
        if ignores_other_files:
            (self.git_dir / "info").mkdir(exist_ok=True)
            (self.git_dir / "info/exclude").write_bytes(b"/*\n!/prefixguard_*\n")
