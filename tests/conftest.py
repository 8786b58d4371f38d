import os
import subprocess
from xml.etree import ElementTree

import pytest


def pytest_configure(config):
    config.addinivalue_line("markers", "long: takes a minute or so, and is started first")
    config.addinivalue_line("markers", "posix: needs a POSIX shell, signals, modes or links")


def pytest_runtest_setup(item):
    if os.name != "posix" and item.get_closest_marker("posix"):
        pytest.skip("needs a POSIX system")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    """With `-n`, an idle worker takes over the tests that are waiting behind a long one."""
    from xdist.scheduler import WorkStealingScheduling

    return WorkStealingScheduling(config, log) if config.option.dist == "load" else None


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Each worker starts with an equal slice of the tests. Put a long one at the head of each."""
    yield
    if workers := getattr(config, "workerinput", {}).get("workercount"):
        long = [item for item in items if item.get_closest_marker("long")]
        items[:] = [item for item in items if item not in long]
        left, start = len(items) + len(long), 0
        for worker, item in enumerate(long):
            items.insert(start, item)
            size = left // max(workers - worker, 1)
            left, start = left - size, start + size


class Run:
    """One pytest session, with each test's failure text by name, or None if it passed."""

    def __init__(self, result, report):
        self.result = result
        self.output = result.stdout.str() + result.stderr.str()
        tests = ElementTree.parse(report).iter("testcase") if report.exists() else ()
        self.failures = {
            test.get("name"): "".join(
                part.text or "" for part in test if part.tag in ("failure", "error")
            )
            or None
            for test in tests
        }

    def row(self, test, heading):
        """The first line under a heading of a failure."""
        assert self.failures[test], f"{test} passed"
        lines = (line.removeprefix("E").strip() for line in self.failures[test].splitlines())
        rows = [line[len(heading) :].strip() for line in lines if line.startswith(f"{heading} ")]
        assert rows, self.failures[test]
        return rows[0]

    def mutations(self, test):
        return self.row(test, "mutation").partition(" (")[0].split(", ")

    def assert_failed_only(self, *tests):
        assert self.failures, self.output
        assert {name for name, text in self.failures.items() if text} == set(tests), self.output


@pytest.fixture
def guarded(pytester, monkeypatch):
    """Run pytest on a test module, with only the plugins named, which keeps the children quick."""
    for name in [
        name for name in os.environ if name.startswith(("GIT_", "GITHUB_", "PYTEST_XDIST"))
    ]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def run(source, *args, plugins=()):
        if source:
            pytester.makepyfile(test_agent=source)
        report = pytester.path.parent / f"{pytester.path.name}.xml"
        report.unlink(missing_ok=True)
        loads = [word for name in ("prefixguard", *plugins) for word in ("-p", name)]
        result = pytester.runpytest_subprocess(*loads, "--tb=short", f"--junitxml={report}", *args)
        return Run(result, report)

    return run


@pytest.fixture
def git(pytester, guarded):
    """Make the project a repository with one commit, and run git in it."""

    def run(*args):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
        return subprocess.check_output(["git", *identity, *args], cwd=pytester.path, text=True)

    pytester.makefile(".md", guide="Be brief.")
    run("init", "-q", "-b", "main")
    run("add", "guide.md")
    run("commit", "-qm", "Add the guide")
    return run
