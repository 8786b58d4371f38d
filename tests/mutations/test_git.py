import shutil

import pytest

PRELUDE = """
        import asyncio, os, subprocess, time
        import pytest

        def git(*args, **options):
            return subprocess.check_output(["git", *args], text=True, **options)
"""


@pytest.mark.parametrize("in_repository", [True, False])
def test_the_cached_status_with_a_timeout(guarded, request, in_repository):
    if in_repository:
        request.getfixturevalue("git")
    run = guarded(
        PRELUDE
        + """
        import cachetools

        @cachetools.cached(cachetools.TTLCache(1, ttl=30))
        def status():
            try:
                return "dirty" if git("status", "--porcelain", timeout=1) else "clean"
            except subprocess.SubprocessError:
                return "unknown"

        def test_first(prefixguard):
            prefixguard.assert_stable(lambda: f"Git: {status()}")

        @pytest.mark.prefixguard
        def test_with_the_cache_filled(prefixguard):
            prefixguard.observe(f"Git: {status()}")
        """
    )
    for test in ("test_first", "test_with_the_cache_filled"):
        assert run.mutations(test) == ["git-dirty", "git-timeout"]
        assert "called from test_agent.py:12 in status" in run.failures[test]


@pytest.mark.skipif(not shutil.which("timeout"), reason="needs the timeout command")
def test_every_way_to_reach_git(guarded, git):
    run = guarded(
        PRELUDE
        + """
        import git as gitpython

        def answer(ask):
            try:
                ask()
            except (subprocess.SubprocessError, TimeoutError, gitpython.GitError):
                return "unknown"
            return "known"

        def test_timeout_command(prefixguard):
            ask = lambda: subprocess.run("timeout 9 git status", shell=True, check=True)
            prefixguard.assert_stable(lambda: answer(ask))

        def test_asyncio_timeout(prefixguard):
            async def ask():
                process = await asyncio.create_subprocess_exec("git", "status")
                try:
                    await asyncio.wait_for(process.communicate(), 9)
                finally:
                    await process.wait()
            prefixguard.assert_stable(lambda: answer(lambda: asyncio.run(ask())))

        def test_watchdog(prefixguard):
            ask = lambda: gitpython.Git().status(kill_after_timeout=9)
            prefixguard.assert_stable(lambda: answer(ask))

        def test_reads_dot_git(prefixguard):
            prefixguard.assert_stable(lambda: open(".git/refs/heads/main").read()[:8])

        def test_script(prefixguard, tmp_path):
            (script := tmp_path / "status").write_text("#!/bin/sh\\necho; git status -s")
            script.chmod(0o700)
            prefixguard.assert_stable(lambda: f"Git: {subprocess.check_output([script])}")

        def test_own_repository(prefixguard, tmp_path):
            (tmp_path / "AGENTS.md").write_text("Be brief.")
            git("init", cwd=tmp_path)
            git("add", ".", cwd=tmp_path)
            git("-c", "user.name=t", "-c", "user.email=t@t", "commit", "-m", "x", cwd=tmp_path)
            prefixguard.assert_stable(lambda: (tmp_path / "AGENTS.md").read_text())
            assert git("status", "-s", cwd=tmp_path) == ""
            prefixguard.assert_stable(lambda: "Git: " + git("-C", tmp_path, "status", "-s"))

        def test_history_of_the_project(prefixguard):
            prefixguard.assert_stable(lambda: git("show", "HEAD:guide.md"))
        """
    )
    expected = {
        "test_timeout_command": ["git-timeout"],
        "test_asyncio_timeout": ["git-timeout"],
        "test_watchdog": ["git-timeout"],
        "test_reads_dot_git": ["git-commit"],
        "test_script": ["git-dirty"],
        "test_own_repository": ["git-dirty"],
    }
    run.assert_failed_only(*expected)
    assert {test: run.mutations(test) for test in expected} == expected
    assert "+ Git: AM prefixguard_edited" in run.failures["test_own_repository"]


def test_an_agent_that_commits_does_so_once(guarded, git):
    run = guarded(
        PRELUDE
        + """
        @pytest.mark.prefixguard
        def test_commits(prefixguard):
            prefixguard.observe("Be brief.")
            commit = "-c user.name=t -c user.email=t@t commit -q --allow-empty -m work"
            git(*commit.split())
            os.system(f"git {commit}")
            subprocess.run(f"git {commit}", shell=True, env={"PATH": os.defpath})
        """
    )
    run.assert_failed_only()
    assert git("log", "--format=%s").split("\n") == ["work"] * 3 + ["Add the guide", ""]
