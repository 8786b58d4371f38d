"""Git state fails, however git is called; other uses of git pass."""

import asyncio
import functools
import os
import shutil
import subprocess
import time
from pathlib import Path
from subprocess import check_output

import cachetools
import git
import pytest

breaks, holds = pytest.mark.breaks, pytest.mark.holds

STATUS = ["git", "status", "--porcelain"]
HEAD = ["git", "rev-parse", "HEAD"]
HEAD_AT_IMPORT = check_output(HEAD, text=True)


@pytest.fixture
def own_repository(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name in ("GIT_DIR", "GIT_INDEX_FILE")]:
        monkeypatch.delenv(name)
    (tmp_path / "notes.txt").write_text("first\n")
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for arguments in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "first"]):
        subprocess.run(["git", *arguments], cwd=tmp_path, check=True)
    return tmp_path


@breaks("git-dirty", "git-timeout", exactly=True)
def test_status_cached_for_30_seconds_with_a_fallback(prefixguard):
    cache = {}

    def state():
        if cache and time.monotonic() - cache["at"] < 30:
            return cache["state"]
        try:
            changes = subprocess.run(STATUS, capture_output=True, timeout=1).stdout  # blamed
            value = "dirty" if changes else "clean"
        except subprocess.TimeoutExpired:
            value = "unknown"
        cache.update(at=time.monotonic(), state=value)
        return value

    prefixguard.assert_stable(lambda: f"You fix typos.\nGit: {state()}")


@cachetools.cached(cachetools.TTLCache(1, ttl=30))
def cached_status():
    return check_output(STATUS, text=True)  # blamed: test_status_in_a_module_level_ttl_cache


@breaks("git-dirty", exactly=True)
def test_status_in_a_module_level_ttl_cache(prefixguard):
    prefixguard.assert_stable(lambda: f"Changes:\n{cached_status()}")


@breaks("git-dirty")
def test_status_cached_by_wall_clock(prefixguard):
    @functools.lru_cache(maxsize=1)
    def status(period):
        return check_output(STATUS, text=True)  # blamed

    prefixguard.assert_stable(lambda: f"Changes:\n{status(time.time() // 60)}")


@breaks("git-commit", exactly=True)
def test_head_from_check_output(prefixguard):
    prefixguard.assert_stable(lambda: f"Commit {check_output(HEAD, text=True)}")  # blamed


@breaks("git-commit")
def test_recent_commits(prefixguard):
    def render():
        log = subprocess.getoutput("git log --oneline -5")  # blamed
        return f"Recent commits:\n{log}"

    prefixguard.assert_stable(render)


@breaks("git-dirty")
def test_diff_through_a_shell_pipe(prefixguard):
    def render():
        size = check_output("git diff | wc -l", shell=True, text=True)  # blamed
        return f"Lines changed: {size}"

    prefixguard.assert_stable(render)


@breaks("git-dirty")
def test_untracked_files(prefixguard):
    command = ["git", "ls-files", "--others", "--exclude-standard"]
    prefixguard.assert_stable(lambda: f"New: {check_output(command, text=True)}")  # blamed


@breaks("git-dirty")
def test_os_popen(prefixguard):
    def render():
        with os.popen("git status --short") as pipe:  # blamed
            return f"Changes:\n{pipe.read()}"

    prefixguard.assert_stable(render)


@breaks("git-dirty")
def test_exit_code_of_os_system(prefixguard):
    prefixguard.assert_stable(lambda: f"Edited: {os.system('git diff --quiet') != 0}")  # blamed


@breaks("git-dirty")
def test_git_by_absolute_path(prefixguard):
    command = [shutil.which("git", path=os.defpath) or shutil.which("git"), "status", "-s"]
    prefixguard.assert_stable(lambda: f"Changes: {check_output(command, text=True)}")  # blamed


@breaks("git-dirty")
def test_git_with_a_directory_option(prefixguard):
    command = ["git", "-C", str(Path(__file__).parent), "--no-pager", "status", "-s"]
    prefixguard.assert_stable(lambda: f"Changes: {check_output(command, text=True)}")  # blamed


@breaks("git-dirty")
def test_git_with_an_environment_of_its_own(prefixguard):
    def render():
        env = {"PATH": os.environ["PATH"], "LC_ALL": "C"}
        return f"Changes: {check_output(STATUS, env=env, text=True)}"  # blamed

    prefixguard.assert_stable(render)


@breaks("git-timeout", exactly=True)
def test_branch_with_a_timeout_in_communicate(prefixguard):
    def render():
        command = ["git", "branch", "--show-current"]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)  # blamed
        try:
            branch = process.communicate(timeout=2)[0]  # blamed
        except subprocess.TimeoutExpired:
            process.kill()
            process.communicate()
            branch = "unknown"
        return f"Branch: {branch}"

    prefixguard.assert_stable(render)


@breaks("git-timeout", exactly=True)
@pytest.mark.skipif(not shutil.which("timeout"), reason="needs the timeout command")
def test_timeout_command_in_a_shell(prefixguard):
    command = "timeout 1 git branch --show-current || echo unknown"
    prefixguard.assert_stable(lambda: f"Branch: {subprocess.getoutput(command)}")  # blamed


@breaks("git-dirty", "git-timeout", exactly=True)
@pytest.mark.asyncio
async def test_asyncio_subprocess_with_wait_for(prefixguard):
    async def render():
        process = await asyncio.create_subprocess_exec(*STATUS, stdout=subprocess.PIPE)  # blamed
        try:
            changes, _ = await asyncio.wait_for(process.communicate(), 5)
        except TimeoutError:
            return "Git: unknown"
        return f"Git: {'dirty' if changes else 'clean'}"

    await prefixguard.assert_stable_async(render)


@breaks("git-dirty")
def test_gitpython_is_dirty(prefixguard):
    def render():
        with git.Repo(".") as repository:
            return f"Dirty: {repository.is_dirty()}"  # blamed

    prefixguard.assert_stable(render)


@breaks("git-commit")
def test_gitpython_head_read_from_files(prefixguard):
    def render():
        with git.Repo(".") as repository:
            return "Commit " + git.SymbolicReference.dereference_recursive(repository, "HEAD")[:8]

    prefixguard.assert_stable(render)


@breaks("git-commit")
def test_head_read_from_the_git_folder(prefixguard):
    def render():
        ref = Path(".git/HEAD").read_text().split()[-1]
        return f"Commit {Path('.git', ref).read_text()}"

    prefixguard.assert_stable(render)


@breaks("git-dirty")
def test_status_of_the_workspace(prefixguard):
    def render():
        return f"Changes: {check_output(STATUS, cwd=prefixguard.workspace, text=True)}"  # blamed

    prefixguard.assert_stable(render)


@breaks("git-dirty")
def test_file_tree_of_the_workspace(prefixguard):
    prefixguard.assert_stable(lambda: f"Files: {sorted(os.listdir(prefixguard.workspace))}")


@breaks("git-dirty")
def test_status_of_a_repository_that_the_test_made(prefixguard, own_repository):
    def render():
        return f"Changes: {check_output(STATUS, cwd=own_repository, text=True)}"  # blamed

    prefixguard.assert_stable(render)


@breaks("restart")
def test_head_read_at_import(prefixguard):
    prefixguard.assert_stable(lambda: f"Built from {HEAD_AT_IMPORT}")


@functools.cache
def status_once():
    return check_output(STATUS, text=True)


@breaks("restart")
def test_status_behind_lru_cache(prefixguard):
    prefixguard.assert_stable(lambda: f"Changes: {status_once()}")


@breaks("git-branch", exactly=True)
def test_branch_when_asked_for(prefixguard):
    def render():
        return f"Branch: {subprocess.getoutput('git branch --show-current')}"  # blamed

    prefixguard.assert_stable(render, extra_mutations=["git-branch"])


@breaks("git-missing", exactly=True)
def test_fallback_when_git_is_missing(prefixguard):
    def render():
        try:
            return check_output(["git", "--version"], text=True)  # blamed
        except FileNotFoundError:
            return "Git is not installed."

    prefixguard.assert_stable(render, extra_mutations=["git-missing"])


@pytest.mark.refused("TimeoutExpired")
def test_timeout_that_is_not_handled(prefixguard):
    command = ["git", "branch", "--show-current"]
    prefixguard.assert_stable(lambda: f"Branch: {check_output(command, timeout=5, text=True)}")


@holds
def test_fixed_text_with_git_words(prefixguard):
    prefixguard.assert_stable(lambda: "Write clean code on main; never push a dirty, unknown tree.")


@holds
def test_branch_without_a_timeout(prefixguard):
    prefixguard.assert_stable(lambda: f"On {subprocess.getoutput('git branch --show-current')}")


@holds
def test_repository_root(prefixguard):
    command = ["git", "rev-parse", "--show-toplevel"]
    prefixguard.assert_stable(lambda: f"Project: {check_output(command, text=True)}")


@holds
def test_git_version(prefixguard):
    prefixguard.assert_stable(lambda: check_output(["git", "--version"], text=True))


@holds
def test_status_that_is_only_logged(prefixguard):
    log = []

    def render():
        log.append(check_output(STATUS))
        return "You fix typos."

    prefixguard.assert_stable(render)


@holds
def test_status_in_the_newest_user_turn(prefixguard):
    def render():
        turn = {"role": "user", "content": f"Fix it.\n{check_output(STATUS, text=True)}"}
        return {"model": "claude-sonnet-4-6", "system": "You fix typos.", "messages": [turn]}

    prefixguard.assert_stable(render)


@holds
def test_other_command_with_a_timeout(prefixguard):
    prefixguard.assert_stable(lambda: check_output(["echo", "git status"], timeout=30, text=True))


@holds
def test_path_of_the_workspace(prefixguard):
    prefixguard.assert_stable(lambda: f"Work in {prefixguard.workspace}.")


@holds
def test_skipped_commit_also_leaves_restart(prefixguard):
    skip = {"git-commit": "a release is deployed from one commit"}
    prefixguard.assert_stable(lambda: f"Release {check_output(HEAD, text=True)}", skip=skip)
