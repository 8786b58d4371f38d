import asyncio
import os
import subprocess
import sys

import pytest

from pytest_prefixguard.capture.launches import before_each_launch

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses a POSIX shell")
SCRIPT = "echo old $ADDED > out"
WORDS = ["sh", "-c", SCRIPT]


async def with_asyncio():
    await (await asyncio.create_subprocess_exec(*WORDS)).wait()


STARTS = {
    "run": lambda: subprocess.run(WORDS, env={}, check=True),
    "run by posix_spawn": lambda: subprocess.call(["/bin/sh", "-c", SCRIPT], close_fds=False),
    "asyncio": lambda: asyncio.run(with_asyncio()),
    "popen": lambda: os.popen(SCRIPT).close(),
    "system": lambda: os.system(SCRIPT),
    "posix_spawn": lambda: os.waitpid(os.posix_spawn("/bin/sh", WORDS, {}), 0),
    "posix_spawnp": lambda: os.waitpid(os.posix_spawnp("sh", WORDS, os.environ), 0),
    "spawnv": lambda: os.spawnv(os.P_WAIT, "/bin/sh", WORDS),
    "spawnlp": lambda: os.spawnlp(os.P_WAIT, "sh", *WORDS),
}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("how", STARTS)
def test_changes_take_effect_once(how, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (elsewhere := tmp_path / "elsewhere").mkdir()

    def prepare(launch):
        launch.words = [word.replace("old", "new") for word in launch.words]
        launch.environment["ADDED"] = launch.environment.get("ADDED", "") + "once"
        launch.folder = elsewhere

    with before_each_launch(prepare):
        STARTS[how]()
    assert (elsewhere / "out").read_text() == "new once\n"


def test_system_still_returns_a_wait_status():
    with before_each_launch(lambda launch: launch.environment.update(ADDED="1")):
        assert os.waitstatus_to_exitcode(os.system("exit 3")) == 3


def test_preparers_run_in_order_and_leave_no_patch():
    before, order = (subprocess.Popen.__init__, os.system, os.execv), []
    with (
        before_each_launch(lambda _: order.append(1)),
        before_each_launch(lambda _: order.append(2)),
    ):
        assert subprocess.run(("true",), check=True).args == ("true",)
    assert order == [1, 2]
    assert (subprocess.Popen.__init__, os.system, os.execv) == before
