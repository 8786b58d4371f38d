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
@pytest.mark.posix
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


@pytest.mark.posix
def test_git_and_date_are_caught_whatever_the_path(guarded, git):
    git("tag", "v1")
    run = guarded(
        PRELUDE
        + """
        import shutil

        def check(prefixguard, command, **options):
            options.update(shell=isinstance(command, str), text=True)
            render = lambda: f"Now: {subprocess.check_output(command, **options)}"
            prefixguard.assert_stable(render, mutations=["clock", "git-dirty", "git-commit"])

        @pytest.mark.parametrize("command", [
            ["sh", "-lc", "git status -s"],
            ["sh", "-l", "-c", "git status -s"],
            "sh -lc 'git status -s'",
            ["git", "clean", "-n"],
        ])
        def test_status(prefixguard, command):
            check(prefixguard, command, env={"PATH": os.defpath, "HOME": os.getcwd()})

        def test_tag(prefixguard):
            check(prefixguard, ["git", "tag", "--points-at", "HEAD"])

        def test_path_set(prefixguard, monkeypatch):
            monkeypatch.setenv("PATH", os.defpath, prepend=os.pathsep)
            check(prefixguard, "git status -s")

        def test_date_on_own_path(prefixguard):
            check(prefixguard, "date +%H", env={"PATH": os.defpath})

        def test_date_by_whole_path(prefixguard):
            check(prefixguard, [shutil.which("date", path=os.defpath), "+%H"])

        def test_date_in_a_script(prefixguard, tmp_path):
            (tmp_path / "hour").write_text("date +%H")
            check(prefixguard, ["sh", "hour"], cwd=tmp_path)

        def test_fake_git(prefixguard, tmp_path, monkeypatch):
            (tmp_path / "git").write_text("#!/bin/sh\\necho fake")
            (tmp_path / "git").chmod(0o700)
            monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
            check(prefixguard, "git status -s")

        def test_fake_dot_git(prefixguard, tmp_path):
            (folder := tmp_path / "project" / ".git").mkdir(parents=True)
            (folder / "HEAD").write_text("ref: refs/heads/main")
            check(prefixguard, "git status -s || true", cwd=folder.parent)

        def test_removes_a_worktree(prefixguard, tmp_path):
            (tmp_path / ".git").write_text("gitdir: elsewhere")
            shutil.rmtree(tmp_path)
            check(prefixguard, "echo")
        """
    )
    expected = {name: ["git-dirty"] for name in run.failures if name.startswith("test_status")}
    expected |= {name: ["clock"] for name in run.failures if name.startswith("test_date")}
    expected |= {"test_path_set": ["git-dirty"], "test_tag": ["git-commit"]}
    run.assert_failed_only(*expected)
    assert {test: run.mutations(test) for test in expected} == expected


def test_a_timeout_on_the_thread_that_runs_git(guarded, git):
    run = guarded(
        PRELUDE
        + """
        from concurrent.futures import ThreadPoolExecutor

        def in_pool(function, timeout=9):
            with ThreadPoolExecutor() as pool:
                return pool.submit(function).result(timeout)

        def in_loop(function):
            return asyncio.run(asyncio.wait_for(asyncio.to_thread(function), 9))

        def check(prefixguard, wait, function):
            def render():
                try:
                    wait(function)
                except TimeoutError:
                    return "unknown"
                return "known"
            prefixguard.assert_stable(render, mutations=["git-timeout"])

        def copes():
            try:
                git("status", timeout=1)
            except subprocess.TimeoutExpired:
                pass

        @pytest.mark.parametrize("wait", [in_pool, in_loop])
        def test_waits(prefixguard, wait):
            check(prefixguard, wait, lambda: git("status"))

        @pytest.mark.parametrize("wait", [in_pool, in_loop])
        def test_has_a_timeout_of_its_own(prefixguard, wait):
            check(prefixguard, wait, copes)

        def test_has_no_timeout(prefixguard):
            check(prefixguard, lambda function: in_pool(function, None), lambda: git("status"))
        """
    )
    run.assert_failed_only("test_waits[in_pool]", "test_waits[in_loop]")
    assert run.mutations("test_waits[in_pool]") == ["git-timeout"]
    assert run.mutations("test_waits[in_loop]") == ["git-timeout"]


@pytest.mark.parametrize(
    ("library", "is_dirty", "discard"),
    [
        (
            "dulwich.porcelain",
            "library.status(folder).unstaged",
            "library.reset('.', 'hard')",
        ),
        (
            "pygit2",
            "library.Repository(folder).status()",
            "(repo := library.Repository('.')).reset(repo.head.target, library.GIT_RESET_HARD)",
        ),
    ],
)
def test_libraries_that_run_no_git(guarded, git, pytester, library, is_dirty, discard):
    pytest.importorskip(library)
    (pytester.path / "guide.md").write_text("Not committed yet.")
    run = guarded(f"""
        import {library} as library

        def state(folder):
            return "dirty" if {is_dirty} else "clean"

        def test_project(prefixguard):
            prefixguard.assert_stable(lambda: state("."))

        def test_workspace(prefixguard):
            prefixguard.assert_stable(lambda: state(str(prefixguard.workspace)))

        def test_not_in_the_prefix(prefixguard):
            prefixguard.assert_stable(lambda: state(".") and "Be brief.")

        def test_resets_a_clean_tree(prefixguard):
            if state(".") == "clean":
                {discard}
            prefixguard.assert_stable(lambda: "Be brief.")
    """)
    run.assert_failed_only("test_project", "test_workspace")
    assert run.mutations("test_project") == run.mutations("test_workspace") == ["git-dirty"]
    assert run.row("test_project", "origin").startswith("test_agent.py:4 in state")
    assert (pytester.path / "guide.md").read_text() == "Not committed yet."


def test_a_mutation_that_failed_is_no_pass_though_the_agent_copes(guarded):
    run = guarded(
        PRELUDE
        + """
        def test_locked(prefixguard, tmp_path):
            git("init", cwd=tmp_path)
            (tmp_path / ".git" / "index.lock").touch()
            def render():
                try:
                    return "Git: " + git("status", "-s", cwd=tmp_path)
                except OSError:
                    return "Git: "
            prefixguard.assert_stable(render, mutations=["git-dirty"])

        def test_after_it(prefixguard):
            prefixguard.assert_stable(lambda: "Be brief.", mutations=["git-dirty"])
        """
    )
    run.assert_failed_only("test_locked")
    assert "git could not be mutated" in run.failures["test_locked"]


def test_a_temporary_folder_that_shells_cannot_spell(guarded, git, pytester, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(pytester.mkdir("my files: é")))
    run = guarded(
        PRELUDE
        + """
        def test_shell(prefixguard):
            render = lambda: "Git: " + subprocess.getoutput("git status -s")
            prefixguard.assert_stable(render, mutations=["git-dirty"])
        """
    )
    assert run.mutations("test_shell") == ["git-dirty"]


def test_a_detached_head_stays_detached(guarded, git):
    git("checkout", "--quiet", "--detach")
    run = guarded(
        PRELUDE
        + """
        def test_branch(prefixguard):
            assert git("branch", "--show-current") == ""
            prefixguard.assert_stable(lambda: "Be brief.")
        """
    )
    run.assert_failed_only()


@pytest.mark.posix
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
            subprocess.run(["sh", "-lc", f"git {commit}"])
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("PATH", os.defpath)
                os.system(f"git {commit}")
        """
    )
    run.assert_failed_only()
    assert git("log", "--format=%s").split("\n") == ["work"] * 5 + ["Add the guide", ""]
