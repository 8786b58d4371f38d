"""Start a child, hear from it, and leave nothing of it behind."""

import json
import math
import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory, gettempdir

from pytest_prefixguard.mutations.git.repository import without_repository
from pytest_prefixguard.trials.line import GRACE_SECONDS, GREETING
from pytest_prefixguard.trials.records import ChildLost, Setup

_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv.pop()); "
    "from pytest_prefixguard.trials.child import main; main()"
)
_PARENTS_OWN = ("PYTEST_XDIST_", "PYTEST_CURRENT_TEST", "COV_CORE_", "COVERAGE_PROCESS_")
# A proxy on this machine would carry requests off it.
_PROXIES = {"http_proxy", "https_proxy", "all_proxy"}
_LAST_LINES = 6
_POLL_SECONDS = 0.5
_LITTLE_ROOM = 2**20
_GONE = object()


def _temporary_folder() -> str:
    """One from which shells can run our scripts. Elsewhere they would run the real git."""
    usual = gettempdir()
    if sys.platform == "win32":
        return usual
    for folder in map(os.path.realpath, (usual, "/tmp", "/var/tmp", "/dev/shm")):
        is_plain = re.fullmatch(r"[\w./@+-]+", folder)
        if is_plain and os.access(folder, os.W_OK) and not _forbids_programs(folder):
            return folder
    raise OSError(
        f"scripts cannot run from {usual}: it is mounted noexec, or its name needs quotes"
    )


def _forbids_programs(folder: str) -> bool:
    return bool(os.statvfs(folder).f_flag & getattr(os, "ST_NOEXEC", 0))


def _python() -> list[str]:
    """With those of our options that decide what is written, and in which encoding."""
    options = (key if value is True else f"{key}={value}" for key, value in sys._xoptions.items())
    flags = ["-B"] if sys.dont_write_bytecode else []
    return [sys.executable, "-P", *flags, *(f"-X{option}" for option in options)]


def _environment(environ: Mapping[str, str], setup: Setup, root: Path) -> dict[str, str]:
    return {
        **{
            key: value
            for key, value in without_repository(environ).items()
            if not key.startswith(_PARENTS_OWN) and key.lower() not in _PROXIES
        },
        **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(root / "tmp")),
        "PYTHONHASHSEED": str(setup.number),
        "PYTHONBREAKPOINT": "0",
    }


class Child:
    def __init__(self, setup: Setup, environ: Mapping[str, str], path: Sequence[str]) -> None:
        try:
            with ExitStack() as undo:
                self._folder = TemporaryDirectory(
                    prefix="pg-", dir=_temporary_folder(), ignore_cleanup_errors=True
                )
                self._root = Path(undo.enter_context(self._folder)).resolve()
                self._process = self._start(setup, environ, path)
                undo.pop_all()
        except OSError as error:
            raise ChildLost(
                f"a child process could not start: {error} (TMPDIR chooses its folder)"
            ) from None
        self._is_done = self._is_closed = False
        self._messages: SimpleQueue[object] = SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()
        self.send(setup)

    def _start(
        self, setup: Setup, environ: Mapping[str, str], path: Sequence[str]
    ) -> subprocess.Popen[bytes]:
        (self._root / "tmp").mkdir()
        with (self._root / "log").open("wb") as log:
            return subprocess.Popen(
                [*_python(), "-c", _START, self._root, json.dumps(list(map(str, path)))],
                cwd=setup.folder,
                env=_environment(environ, setup, self._root),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )

    def send(self, message: object) -> None:
        assert self._process.stdin
        with suppress(OSError):  # `receive` says what became of it
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()

    def receive(self, timeout: float) -> object:
        """The next message that is more than a sign of life."""
        message = None
        while message is None:
            message = self._next(timeout)
        if message is _GONE:
            raise ChildLost(self._obituary())
        if isinstance(message, ChildLost):
            self._is_done = True
            raise ChildLost(f"{message}{self._lack_of_room()}")
        self._is_done = message == "done"
        return message

    def _next(self, timeout: float) -> object:
        polls = math.ceil(timeout / _POLL_SECONDS)
        for _ in range(polls):
            # The pipe does not end with the child if a process that it forked lives on.
            has_ended = self._process.poll() is not None
            with suppress(Empty):
                return self._messages.get(timeout=timeout / polls)
            if has_ended:
                return _GONE
        raise ChildLost(
            f"a child process hung: it timed out after {timeout:g} s without progress "
            "(if the test is just slow, raise --prefixguard-timeout)"
        )

    def close(self) -> None:
        """Let it tear its fixtures down, then end it and all that it started."""
        if self._is_closed:  # its process id may be another's by now
            return
        self._is_closed = True
        try:
            if not self._is_done and self._process.poll() is None:
                self._signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(GRACE_SECONDS)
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
            self._process.wait(GRACE_SECONDS)
        code = self._process.returncode
        how = f"signal {-code}" if code and code < 0 else f"exit code {code}"
        log = ""
        with suppress(OSError):
            log = (self._root / "log").read_text(encoding="utf-8", errors="replace")
        errors = [line for line in log.splitlines() if "error" in line.lower()]
        headline = f"a child process crashed with {how}{self._lack_of_room()}"
        return "\n".join([headline, *errors[-_LAST_LINES:]])

    def _lack_of_room(self) -> str:
        """A child on a full disk cannot even log that."""
        with suppress(OSError):
            if shutil.disk_usage(self._root).free < _LITTLE_ROOM:
                return f"; {self._root.parent} is full, so make room or set TMPDIR"
        return ""
