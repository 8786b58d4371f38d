import gc
import sys

from pytest_prefixguard.lint.workers import deeply


def test_deep_work_leaves_the_process_as_it_was():
    def settings():
        return gc.get_freeze_count(), gc.isenabled(), sys.getrecursionlimit()

    before = settings()
    assert deeply(lambda: 1) == 1
    assert settings() == before
