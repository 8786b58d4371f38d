"""Tell the user what the children are doing, once they take long enough to look hung."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from time import monotonic
from typing import Any

import pytest

from pytest_prefixguard.trials.protocol import TestKey

_QUIET_SECONDS = 2
_SECONDS_BETWEEN_LINES = 10
_LEAST_ROOM = 40


class Progress:
    """A terminal gets one line that is rewritten and then erased. A log gets a few lines."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._numbers: dict[TestKey, int] = {}
        self._doing = self._shown = ""
        self._started = self._next_line = 0.0

    @contextmanager
    def showing(self, tests: Sequence[TestKey]) -> Iterator[None]:
        self._numbers = {test: number for number, test in enumerate(tests, 1)}
        self._doing = "starting child processes" if tests else "child processes are cleaning up"
        self._started = monotonic()
        self._next_line = self._started + _QUIET_SECONDS
        try:
            yield
        finally:
            if self._shown:
                self._write_in_place("")

    def begin(self, test: TestKey) -> None:
        count = f" ({self._numbers[test]} of {len(self._numbers)})" * (len(self._numbers) > 1)
        self._doing = f"mutated runs of {test.name}{count}"

    def refresh(self) -> None:
        if (now := monotonic()) < self._next_line:
            return
        text = f"prefixguard, {now - self._started:.0f} s: {self._doing}"
        is_worker = hasattr(self._config, "workerinput")  # its standard output goes nowhere
        if self._reporter and self._reporter.isatty and not is_worker:
            self._next_line = now + 0.2
            self._write_in_place(f" {text}")
            return
        self._next_line = now + _SECONDS_BETWEEN_LINES
        with self._uncaptured():
            if is_worker:
                print(f"\n{text}", file=sys.stderr, flush=True)
            elif self._reporter:
                self._reporter.write("\n" * bool(self._reporter._tw.width_of_current_line))
                self._reporter.write(f"{text}\n", flush=True)

    @property
    def _reporter(self) -> Any:
        return self._config.pluginmanager.get_plugin("terminalreporter")

    def _write_in_place(self, text: str) -> None:
        writer = self._config.get_terminal_writer()
        with self._uncaptured():
            if text and writer.fullwidth - writer.width_of_current_line < _LEAST_ROOM:
                self._reporter.ensure_newline()
            text = text[: writer.fullwidth - writer.width_of_current_line - 1]
            padded, self._shown = text.ljust(len(self._shown)), text
            writer.flush()
            print(padded + "\b" * len(padded), end="", flush=True)

    def _uncaptured(self) -> Any:
        capture: Any = self._config.pluginmanager.get_plugin("capturemanager")
        return capture.global_and_fixture_disabled() if capture else nullcontext()
