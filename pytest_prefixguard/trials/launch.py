"""Start a child, hear from it, and leave nothing of it behind."""

import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory

from pytest_prefixguard.mutations.git.repository import without_repository
from pytest_prefixguard.trials.records import Setup

GREETING = b"prefixguard child\n"

_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv.pop()); "
    "from pytest_prefixguard.trials.child import main; main()"
)
_PARENTS_OWN = ("PYTEST_XDIST_", "PYTEST_CURRENT_TEST", "COV_CORE_", "COVERAGE_PROCESS_")
# A proxy on this machine would carry requests off it.
_PROXIES = {"http_proxy", "https_proxy", "all_proxy"}
_LAST_LINES = 6
_GRACE_SECONDS = 5
_GONE = object()


class ChildLost(Exception):
    """A child crashed or hung. The message is written for the user."""


class Child:
    def __init__(self, setup: Setup, environ: Mapping[str, str], path: Sequence[str]) -> None:
        self._folder = TemporaryDirectory(prefix="pg-", ignore_cleanup_errors=True)
        self._root = Path(self._folder.name).resolve()
        (self._root / "tmp").mkdir()
        environment = {
            key: value
            for key, value in without_repository(environ).items()
            if not key.startswith(_PARENTS_OWN) and key.lower() not in _PROXIES
        }
        environment |= dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(self._root / "tmp"))
        environment["PYTHONHASHSEED"] = str(setup.restart.process + 1 if setup.restart else 0)
        with (self._root / "log").open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, self._root, json.dumps(list(map(str, path)))],
                cwd=setup.folder,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        self.is_done = False
        self._messages: SimpleQueue[object] = SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()
        self.send(setup)

    def send(self, message: object) -> None:
        assert self._process.stdin
        with suppress(OSError):  # `receive` says what became of it
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()

    def receive(self, timeout: float) -> object:
        """The next message that is more than a sign of life."""
        message = None
        while message is None:
            try:
                message = self._messages.get(timeout=timeout)
            except Empty:
                raise ChildLost(
                    f"a child process hung: it timed out after {timeout:g} s without progress "
                    "(if the test is just slow, raise --prefixguard-timeout)"
                ) from None
        if message is _GONE:
            raise ChildLost(self._obituary())
        self.is_done = message == "done"
        return message

    def close(self) -> None:
        """Let it tear its fixtures down, then end it and all that it started."""
        try:
            if not self.is_done and self._process.poll() is None:
                self._signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_GRACE_SECONDS)
        finally:
            self._signal(getattr(signal, "SIGKILL", signal.SIGTERM))
            self._process.wait()
            assert self._process.stdin
            with suppress(OSError):
                self._process.stdin.close()
            self._folder.cleanup()

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                self._process.terminate()
            else:
                os.killpg(self._process.pid, number)

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe, suppress(EOFError, pickle.UnpicklingError):
            while pipe.readline() not in (GREETING, b""):  # a sitecustomize may print
                pass
            unpickler = pickle.Unpickler(pipe)
            while True:
                self._messages.put(unpickler.load())
        self._messages.put(_GONE)

    def _obituary(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_GRACE_SECONDS)
        code = self._process.returncode
        how = f"signal {-code}" if code and code < 0 else f"exit code {code}"
        log = (self._root / "log").read_text(encoding="utf-8", errors="replace")
        errors = [line for line in log.splitlines() if "error" in line.lower()]
        return "\n".join([f"a child process crashed with {how}", *errors[-_LAST_LINES:]])
