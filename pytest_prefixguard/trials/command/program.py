"""One run of the user's program: its input, its output and its end."""

import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress

from pytest_prefixguard.sandbox import paths
from pytest_prefixguard.trials.agent import NoConversation
from pytest_prefixguard.trials.command.activity import has_unread_input

_BYTES_KEPT, _LINES_SHOWN, _LINE_WIDTH = 8192, 12, 200
_PROMPT_BYTES, _MANY_PROMPTS = 50, 20
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Program:
    def __init__(self, words: Sequence[str]) -> None:
        if paths.current is None:
            raise NoConversation("a command runs only in a copy of the project")
        environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
        if sys.platform == "win32":
            # Windows itself finds neither `npx.cmd` nor, by PATH, a virtual environment's Python.
            words = [shutil.which(words[0]) or words[0], *words[1:]]
            environment.setdefault("PYTHONIOENCODING", "utf-8")  # in place of a pipe's code page
        # We keep the reading end too, to see how much of the input is still unread.
        self._unread, writing_end = os.pipe()
        self._input = os.fdopen(writing_end, "wb", buffering=0)
        self._writer = threading.Thread()
        self._tail = b""
        self.bytes_written = 0
        self.has_lost_input = False
        """Its input ended while it was still running."""
        try:
            self.process = subprocess.Popen(
                words,
                stdin=self._unread,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=environment | {"PWD": os.getcwd(), "PYTHONUNBUFFERED": "1"},
                process_group=None if sys.platform == "win32" else 0,
            )
        except OSError as error:
            self._close_pipe()
            raise NoConversation(f"{words[0]} could not be started: {error.strerror}") from None
        if sys.platform == "win32":
            from pytest_prefixguard.system.windows import Job

            self._job = Job(self.process.pid)
        self._reader = threading.Thread(target=self._read_output, daemon=True)
        self._reader.start()

    def say(self, text: str) -> None:
        """Write a line of input from a thread, since a long turn may not fit in the pipe."""

        def write() -> None:
            with suppress(OSError, ValueError):
                self._input.write(os.fsencode(text + "\n"))

        self._writer = threading.Thread(target=write, daemon=True)
        self._writer.start()

    def end_input(self) -> None:
        self.has_lost_input = self.process.poll() is None
        self._input.close()

    @property
    def has_unread_input(self) -> bool:
        return self._writer.is_alive() or has_unread_input(self._unread)

    @property
    def repeats_itself(self) -> bool:
        """Whether it keeps printing the same text, as it does if it ignores the end of input."""
        is_full = len(self._tail) == _BYTES_KEPT
        return is_full and self._tail.count(self._tail[-_PROMPT_BYTES:]) > _MANY_PROMPTS

    def failure(self, what: str) -> NoConversation:
        self._reader.join(timeout=0.5)
        text = _TERMINAL_CODES.sub("", paths.as_original(self._tail.decode(errors="replace")))
        lines = [line[:_LINE_WIDTH] for line in text.splitlines() if line.strip()][-_LINES_SHOWN:]
        shown = "".join(f"\n    {line}" for line in lines)
        ending = f"The end of its output:\n{shown}" if lines else "It printed nothing."
        return NoConversation(f"the program {what}. {ending}")

    def stop(self) -> None:
        """End it and all that it has started. Whatever it leaves is in the copy."""
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                self._job.end()
                self.process.kill()
            else:
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._close_pipe()

    def _close_pipe(self) -> None:
        os.close(self._unread)
        self._input.close()

    def _read_output(self) -> None:
        assert self.process.stdout
        with self.process.stdout as output:
            while data := os.read(output.fileno(), 2**16):
                self._tail = (self._tail + data)[-_BYTES_KEPT:]
                self.bytes_written += len(data)
