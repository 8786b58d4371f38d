"""A `.git` folder for the copy. It shares the user's objects, and cannot push to their remotes.

The user's repository is only read.
"""

import os
import re
import shutil
import sys
from collections.abc import Collection
from pathlib import Path

from pytest_prefixguard.sandbox.git import QUIET_SETTINGS, Repository

_LEFT_OUT = {
    *("objects", "hooks", "worktrees", "modules", "lfs", "annex", "rr-cache"),
    *("commondir", "gitdir", "config.worktree"),
}
# A copied file has another inode and creation time, which git would otherwise take for an edit.
_SETTINGS = """\
[core]
checkStat = minimal
trustctime = false
untrackedCache = false
[diff]
ignoreSubmodules = dirty
[protocol]
allow = never
[protocol "file"]
allow = always
"""
# New files go into one uncompressed pack, which is much quicker than an object for each.
_BULK = ("-c", "core.bigFileThreshold=1", "-c", "pack.compression=0")


def detached_repository(git: str, checkout: Path, destination: Path) -> Repository:
    """A repository whose working tree is the user's and whose git folder is `destination`."""
    own = checkout / ".git"
    if own.is_file():  # a linked worktree or a submodule
        own = checkout / os.fsdecode(own.read_bytes()).removeprefix("gitdir:").strip()
    pointer = own / "commondir"
    common = own / os.fsdecode(pointer.read_bytes()).strip() if pointer.exists() else own
    for folder in dict.fromkeys((common, own)):
        _copy_without_objects(folder, destination)
    (destination / "objects/info").mkdir(parents=True)
    alternates = os.fsencode((common / "objects").resolve())
    (destination / "objects/info/alternates").write_bytes(alternates + b"\n")
    repository = Repository(git, checkout, destination)
    repository.configure(QUIET_SETTINGS + _SETTINGS)
    settings = repository.run("config", "--local", "--name-only", "--list").splitlines()
    if "core.worktree" in settings:
        repository.run("config", "--unset-all", "core.worktree")
    for name in dict.fromkeys(n for n in settings if re.fullmatch(r"remote\..+\.url", n)):
        pushurl = name.removesuffix("url") + "pushurl"
        repository.run("config", "--replace-all", pushurl, "prefixguard://no-push")
    if (destination / "reftable").exists():  # the git mutations write refs as files
        repository.run("refs", "migrate", "--ref-format=files")
    return repository


def _copy_without_objects(folder: Path, destination: Path) -> None:
    def left_out(parent: str, names: list[str]) -> set[str]:
        unwanted = _LEFT_OUT if parent == str(folder) else set()
        is_plain = {
            name: Path(parent, name).is_file() or Path(parent, name).is_dir() for name in names
        }
        return {n for n in names if n in unwanted or n.endswith(".lock") or not is_plain[n]}

    shutil.copytree(
        folder, destination, ignore=left_out, copy_function=shutil.copyfile, dirs_exist_ok=True
    )
    for parent, _, _ in os.walk(destination):
        os.chmod(parent, 0o700)  # the user's checkout may be read-only
    if (index := folder / "index").exists():  # git compares its time with those of the files
        os.utime(destination / "index", ns=(index.stat().st_mtime_ns,) * 2)


def ignored_paths(repository: Repository) -> set[str]:
    listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    names = filter(None, repository.run(*listing).split("\0"))
    return {os.path.normpath(os.path.join(repository.path, name)) for name in names}


def commit_pending_work(repository: Repository, not_copied: Collection[str]) -> None:
    """Amend HEAD with all that is uncommitted, so that the copy has that work and yet is clean.

    A tree that was dirty from the start would hide what `git-dirty` does to a clean one.
    """
    names = [Path(path).relative_to(repository.path).as_posix() for path in not_copied]
    patterns = ["", "__pycache__", *("/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", n) for n in names), ""]
    (repository.git_dir / "info").mkdir(exist_ok=True)
    with (repository.git_dir / "info/exclude").open("ab") as exclude:
        exclude.write(os.fsencode("\n".join(patterns)))
    repository.configure("[prefixguard]\neditable = .\n")
    repository.run(*_BULK, "add", "--all", "--ignore-errors", check=False)
    # A tracked file that is a link in the copy, or a link that leads elsewhere there, is no edit.
    tracked = set(repository.run("ls-files", "-z").split("\0") if names else ()) & set(names)
    if tracked:
        unchanged = os.fsencode("\0".join(tracked))
        repository.run("update-index", "--assume-unchanged", "-z", "--stdin", stdin=unchanged)
    tree = repository.run("write-tree")
    if not repository.head():
        first = repository.run("commit-tree", "-m", "Start the project", tree)
        repository.run("update-ref", "HEAD", first)
        return
    tree_line, _, rest = repository.run("cat-file", "commit", "HEAD").partition("\n")
    if tree_line == f"tree {tree}":
        return
    tags = repository.run("tag", "--points-at", "HEAD").splitlines()
    text = f"tree {tree}\n{rest}\n".encode(sys.getfilesystemencoding(), "surrogateescape")
    amended = repository.run("hash-object", "-t", "commit", "-w", "--stdin", stdin=text)
    repository.run("update-ref", "HEAD", amended)
    for tag in tags:
        repository.run("tag", "--force", "--annotate", "--message", tag, "--", tag)
