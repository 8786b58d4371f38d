"""However a project lies on disk, children get a copy of it that git mutations can change."""

import pytest

TESTS = """
    import subprocess
    from pathlib import Path

    def git(*args, folder="."):
        command = ["git", "-C", folder, *args]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def test_writes(prefixguard):
        def render():
            with open(Path(__file__).with_name("log"), "a") as log:
                log.write("x")
            return Path("guide.md").read_text()

        prefixguard.assert_stable(render)

    def test_status(prefixguard):
        prefixguard.assert_stable(lambda: "Status: " + git("status", "-s", folder={folder!r}))
"""


def linked_worktree(machine):
    machine.commit()
    machine.git("worktree", "add", machine.top / "tree")
    machine.project = machine.top / "tree"


def submodule(machine):
    machine.write({"library.txt": ""}, machine.outside)
    machine.commit(machine.outside)
    machine.commit()
    machine.git("-c", "protocol.file.allow=always", "submodule", "add", machine.outside, "library")
    return "library"


def unborn_head(machine):
    machine.git("init")


def other_repository(machine):
    machine.write({"a b/library.txt": ""}, machine.outside)
    machine.commit(machine.outside / "a b")
    return str(machine.outside / "a b")


def odd_path_under_home(machine):
    machine.commit()
    machine.project.rename(machine.home / "my prøject")
    machine.project.symlink_to(machine.home / "my prøject")


@pytest.mark.parametrize(
    "arrange", [linked_worktree, submodule, unborn_head, other_repository, odd_path_under_home]
)
@pytest.mark.posix
def test_layout(machine, monkeypatch, arrange):
    monkeypatch.setenv("PREFIXGUARD_KERNEL_SANDBOX", "0")
    monkeypatch.setenv("TMPDIR", str(machine.top))
    machine.write({"guide.md": "Be brief."})
    source = TESTS.format(folder=arrange(machine) or ".")
    machine.run(source, "--prefixguard-off").assert_failed_only()
    expected = machine.state()
    (machine.project / "log").unlink()
    run = machine.run(source)
    run.assert_failed_only("test_status")
    assert "git-dirty" in run.mutations("test_status")
    assert machine.state() == expected


@pytest.mark.posix
def test_editable_installs_and_linked_folders(machine, monkeypatch):
    """Both installs name the project through a link, as they do when it was entered by one."""
    monkeypatch.setenv("PREFIXGUARD_KERNEL_SANDBOX", "0")
    alias, site = machine.top / "alias", machine.outside
    alias.symlink_to(machine.project)
    monkeypatch.setenv("APP_LOG", str(alias / "app.log"))
    module = """
        def render():
            with open(__file__ + ".log", "a") as log:
                log.write("x")
            return "Be brief."
    """
    finder = f"""
        import importlib.util, sys

        class Finder:
            def find_spec(name, path, target=None):
                if name == "found":
                    origin = {str(alias / "lib/found/__init__.py")!r}
                    return importlib.util.spec_from_file_location(name, origin)

        sys.meta_path.append(Finder)
    """
    machine.write({"src/listed.py": module, "lib/found/__init__.py": module})
    machine.write({"app.pth": f"{alias / 'src'}\nimport finder", "finder.py": finder}, site)
    machine.write({"sitecustomize.py": f"import site; site.addsitedir({str(site)!r})"})
    machine.write({".gitignore": "data\n.venv", ".venv/pyvenv.cfg": ""})
    machine.write({f"data/{number}": "Data" for number in range(2100)})
    machine.commit()
    run = machine.run("""
        import os, subprocess
        import found, listed

        def test_installs(prefixguard):
            def render():
                subprocess.run('printf x >> "$APP_LOG"', shell=True, check=True)
                return found.render() + listed.render() + open("data/7").read()

            prefixguard.assert_stable(render)

        def test_large_folders_are_not_copied(prefixguard):
            if os.getcwd() != os.environ["OUTSIDE"].replace("outside", "project"):
                assert os.path.islink("data") and os.path.islink(".venv")
            prefixguard.assert_stable(lambda: "Be brief.")
    """)
    run.assert_failed_only()
    assert [log.read_text() for log in machine.project.rglob("*.log")] == ["x"] * 3


def test_a_copy_that_cannot_be_made_fails_only_guarded_tests(machine):
    machine.write({".git": "gitdir: ../gone"})
    run = machine.run("""
        def test_guarded(prefixguard):
            prefixguard.assert_stable(lambda: "Be brief.")

        def test_other():
            pass
    """)
    run.assert_failed_only("test_guarded")
    assert "PrefixUnchecked" in run.failures["test_guarded"]
    assert "could not be copied" in run.failures["test_guarded"]
