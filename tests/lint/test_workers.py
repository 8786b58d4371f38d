import gc
import json
import os
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest

from pytest_prefixguard.lint import workers
from pytest_prefixguard.lint.workers import deeply

forks = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


def test_deep_work_leaves_the_process_as_it_was():
    def settings():
        return gc.get_freeze_count(), gc.isenabled(), sys.getrecursionlimit()

    before = settings()
    assert deeply(lambda: 1) == 1
    assert settings() == before


def test_the_stack_is_one_that_windows_allows(monkeypatch):
    sizes, stack_size = [], threading.stack_size
    monkeypatch.setattr(threading, "stack_size", lambda n: sizes.append(n) or stack_size(n))
    deeply(lambda: 1)
    assert max(sizes) < 256 << 20


@forks
@pytest.mark.parametrize("tasks", [0, 1, 2, 50])
def test_every_task_is_done(monkeypatch, tasks):
    monkeypatch.setattr(workers, "processes_for", lambda size: 3)
    assert set().union(*workers.share(set, tasks, 0)) == set(range(tasks))


@forks
def test_the_tasks_of_a_worker_that_dies_are_done_again(monkeypatch):
    monkeypatch.setattr(workers, "processes_for", lambda size: 3)
    parent = os.getpid()

    def work(numbers):
        done = set(numbers)
        return done if os.getpid() == parent else os._exit(1)

    assert set().union(*workers.share(work, 5000, 0)) == set(range(5000))


@forks
def test_a_process_with_another_thread_does_not_fork():
    done = threading.Event()
    thread = threading.Thread(target=done.wait)
    thread.start()
    try:
        assert workers.side_by_side([os.getpid, os.getpid]) == [os.getpid()] * 2
    finally:
        done.set()
        thread.join()


def large_packages(project):
    """Two packages with their own models, so that a second analysis follows the first."""
    code = "import time\nclient.messages.create(system=f'{time.time()}')\n" + "# filler\n" * 40_000
    settings = "[tool.prefixguard]\nsinks = ['{}(prompt)']\n"
    project.write({"pyproject.toml": "[tool.prefixguard]\n"})
    for name in ("one", "two"):
        project.write({f"{name}/agent.py": code, f"{name}/pyproject.toml": settings.format(name)})
    return [("PG001", f"{name}/agent.py", 2) for name in ("one", "two")]


def test_the_command_warns_of_nothing(project):
    expected = large_packages(project)
    code = "from pytest_prefixguard.cli import run; run()"
    command = [sys.executable, "-Walways", "-c", code, "lint", "--output-format=json"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "Warning" not in result.stderr
    assert len(json.loads(result.stdout)["findings"]) == len(expected)


@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_other_systems_find_the_same_without_a_fork(project, monkeypatch, platform):
    expected = large_packages(project)
    monkeypatch.setattr(workers, "sys", SimpleNamespace(**vars(sys) | {"platform": platform}))
    monkeypatch.delattr(os, "fork", raising=False)
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    assert project.sources() == expected
