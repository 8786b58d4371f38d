"""Start a child process, read its messages, and clean up after it."""

import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import mkdtemp

from pytest_prefixguard import terms
from pytest_prefixguard.sandbox import kernel
from pytest_prefixguard.sandbox.git import without_repository
from pytest_prefixguard.sandbox.paths import Layout
from pytest_prefixguard.sandbox.write_guard import SYSTEM_FOLDERS
from pytest_prefixguard.system.files import remove_tree
from pytest_prefixguard.system.processes import own_group_flags
from pytest_prefixguard.trials.parent.scratch import ScratchFolder
from pytest_prefixguard.trials.protocol import (
    CLEANING_UP,
    GRACE_SECONDS,
    GREETING,
    READY,
    STOP,
    WORKING,
    ChildLost,
    Setup,
)

_START = (
    "import gc, json, sys; gc.disable(); sys.path[:] = json.loads(sys.argv.pop()); "
    "from pytest_prefixguard.trials.child.main import main; main(sys.argv.pop())"
)
_PARENTS_OWN = ("PYTEST_CURRENT_TEST", "COV_CORE_", "COVERAGE_PROCESS_")
# A proxy on this machine would carry requests off it.
_PROXIES = {"http_proxy", "https_proxy", "all_proxy"}
_LAST_LINES = 6
_POLL_SECONDS = 0.25
_LITTLE_ROOM = 2**20
_GONE = object()


@dataclass(frozen=True)
class Launcher:
    """What all the children of a session start from."""

    environ: Mapping[str, str]
    path: Sequence[str]
    folder: ScratchFolder
    while_waiting: Callable[[], None]

    def start(self, setup: Setup, scratch: Path, log: Path) -> subprocess.Popen[bytes]:
        limits = kernel.command_prefix(
            [str(scratch), *SYSTEM_FOLDERS, *setup.writable], self.environ
        )
        environment = {
            key: value
            for key, value in without_repository(self.environ).items()
            if not key.startswith(_PARENTS_OWN) and key.lower() not in _PROXIES
        }
        rulesets = () if setup.https_ban is None else (setup.https_ban,)
        with log.open("wb") as errors:
            return subprocess.Popen(
                [*limits, *_python(), "-c", _START, scratch, json.dumps(list(map(str, self.path)))],
                cwd=setup.folder,
                env=environment | {"PYTHONHASHSEED": str(setup.number), "PYTHONBREAKPOINT": "0"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,
                creationflags=own_group_flags(),
                pass_fds=self.folder.descriptors_for_children + rulesets,
            )


def _python() -> list[str]:
    """Return the Python command, with our options for what is written and in which encoding."""
    options = (key if value is True else f"{key}={value}" for key, value in sys._xoptions.items())
    flags = ["-B"] if sys.dont_write_bytecode else []
    return [sys.executable, "-P", *flags, *(f"-X{option}" for option in options)]


class Child:
    """One child process.

    Children that are compared use the same path in turn, since a prompt may include a hash of its
    folder.
    """

    def __init__(self, setup: Setup, launcher: Launcher) -> None:
        self._launcher = launcher
        self.is_idle = self._is_cleaning_up = self._is_closed = False
        self._messages: SimpleQueue[object] = SimpleQueue()
        restart = setup.restart
        self.shares_its_path = bool(restart and not restart.is_probe) and os.name != "nt"
        self._setup = setup
        self._process: subprocess.Popen[bytes] | None = None
        try:
            self._own_folder = Path(mkdtemp(prefix="", dir=launcher.folder.path))
        except OSError as error:
            raise _could_not_start(error) from None
        self._log = self._own_folder.with_suffix(".log")
        shared = launcher.folder.path / "restart"
        self._scratch = shared if self.shares_its_path else self._own_folder

    def start(self) -> None:
        if self._process is None:
            try:
                self._process = self._launcher.start(self._setup, self._scratch, self._log)
            except OSError as error:
                raise _could_not_start(error) from None
            threading.Thread(target=self._listen, daemon=True).start()
            self.send(self._setup)

    @contextmanager
    def at_its_path(self) -> Iterator[None]:
        if not self.shares_its_path or self._scratch.exists():
            yield
            return
        self._own_folder.rename(self._scratch)
        try:
            yield
        finally:
            self._scratch.rename(self._own_folder)

    def send(self, message: object) -> None:
        assert self._process
        assert self._process.stdin
        self.is_idle = False
        with suppress(OSError):  # `receive` says what became of it
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()

    def receive(self, timeout: float) -> object:
        """Return the next message that is not a heartbeat."""
        while (message := self._next(timeout)) in (WORKING, CLEANING_UP):
            pass
        if message is _GONE:
            raise ChildLost(self._obituary())
        if isinstance(message, ChildLost):
            self._is_cleaning_up = True
            raise ChildLost(f"{message}{self._lack_of_room()}")
        self.is_idle = message == READY
        return message

    def _next(self, timeout: float) -> object:
        """Wait for a message. Time is counted in polls, since a test may have frozen our clock."""
        assert self._process
        waited = 0.0
        while waited < timeout or self._is_cleaning_up:
            self._launcher.while_waiting()
            # The pipe does not end with the child if a process that it forked lives on.
            has_ended = self._process.poll() is not None
            with suppress(Empty):
                message = self._messages.get(timeout=_POLL_SECONDS)
                self._is_cleaning_up = message == CLEANING_UP
                return message
            if has_ended:
                return _GONE
            waited += _POLL_SECONDS
        raise ChildLost(
            f"a child process hung: it timed out after {timeout:g} s without progress "
            f"(if {terms.SUBJECT} is just slow, raise {terms.flag('timeout')})"
        )

    def ask_to_stop(self) -> None:
        if self.is_idle:
            self.send(STOP)
            self._is_cleaning_up = True

    def close(self) -> None:
        """Let it tear its fixtures down, however long that takes. Then end all that it started."""
        if self._is_closed or self._process is None:  # its process id may be another's by now
            return
        self._is_closed = True
        try:
            with self.at_its_path(), suppress(ChildLost):
                self.ask_to_stop()
                if not self._is_cleaning_up and self._process.poll() is None:
                    self._interrupt()
                while self._process.poll() is None and self._next(GRACE_SECONDS) is not _GONE:
                    pass
        finally:
            self._kill()
            self._process.wait()
            assert self._process.stdin
            with suppress(OSError):
                self._process.stdin.close()
            remove_tree(self._own_folder)

    def _interrupt(self) -> None:
        assert self._process
        assert self._process.stdin
        with suppress(OSError):
            if sys.platform == "win32":
                self._process.stdin.close()  # a child interrupts itself when its input ends
            else:
                os.killpg(self._process.pid, signal.SIGINT)

    def _kill(self) -> None:
        assert self._process
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                self._process.kill()  # its job ends the rest
            else:
                os.killpg(self._process.pid, signal.SIGKILL)

    def _listen(self) -> None:
        assert self._process
        assert self._process.stdout
        with self._process.stdout as pipe, suppress(EOFError, pickle.UnpicklingError):
            while pipe.readline() not in (GREETING, b""):  # a sitecustomize may print
                pass
            while True:
                self._messages.put(pickle.load(pipe))
        self._messages.put(_GONE)

    def _obituary(self) -> str:
        assert self._process
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(GRACE_SECONDS)
        code = self._process.returncode
        how = f"signal {-code}" if code and code < 0 else f"exit code {code}"
        log = ""
        with suppress(OSError):
            log = self._log.read_text(encoding="utf-8", errors="replace")
        log = Layout(str(self._scratch), project="", home="").as_original(log)
        errors = [line for line in log.splitlines() if "error" in line.lower()]
        headline = f"a child process crashed with {how}{self._lack_of_room()}"
        if "prefixguard keeps mutated runs from writing" in log:
            option = terms.option("writable", "[...]", on_command_line="PATH")
            errors.append(f"write under {terms.TEMPORARY_FOLDER}, or allow that path with {option}")
        return "\n".join([headline, *errors[-_LAST_LINES:]])

    def _lack_of_room(self) -> str:
        """Return a hint if the disk is full, since a child cannot log that itself."""
        folder = self._launcher.folder.path
        with suppress(OSError):
            if shutil.disk_usage(folder).free < _LITTLE_ROOM:
                return f"; {folder.parent} is full, so make room or set TMPDIR"
        return ""


def _could_not_start(error: OSError) -> ChildLost:
    return ChildLost(f"a child process could not start: {error} (TMPDIR chooses its folder)")
