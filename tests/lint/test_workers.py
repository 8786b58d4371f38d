import gc
import os
import sys
import threading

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
