"""A program as an agent: a turn is a line of input, and ends when the program falls idle."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from time import monotonic, sleep
from typing import NamedTuple

from pytest_prefixguard.capture import routing
from pytest_prefixguard.trials.command.activity import CAN_SEE_WORK, processor_time
from pytest_prefixguard.trials.command.program import Program

_POLL_SECONDS = 0.01
_IDLE_AFTER_REPLY = 0.05 if CAN_SEE_WORK else 0.5
_IDLE_WITHOUT_REPLY = 1 if CAN_SEE_WORK else 5
_SECONDS_AFTER_REPLY = 8
"""A program that is still busy so long after a reply is taken to have finished its turn."""
_CUT_OFF = (
    f"the program was still running {_SECONDS_AFTER_REPLY} s after its last reply and was stopped, "
    "so any later request was not checked"
)
_MOVED_ON = (
    f"the program was still busy {_SECONDS_AFTER_REPLY} s after a reply and its turn was taken to "
    "be over, so a later request may not have been checked"
)
_SHARE_OF_TIMEOUT = 0.8  # the rest is left for saying what went wrong


class Command(NamedTuple):
    words: Sequence[str]
    say: Sequence[str]
    timeout: float

    @contextmanager
    def start(self) -> Iterator[Callable[[str], None]]:
        """Serves as `make_agent`."""
        program = Program(self.words)
        try:
            yield _Dialogue(self, program).send
        finally:
            program.stop()


class _Dialogue:
    def __init__(self, command: Command, program: Program) -> None:
        self._command, self._program = command, program
        self._capture = routing.active[-1]
        self._exchanges = self._capture.provider.exchanges
        self._turn = 0
        self._is_over = False

    def send(self, text: str) -> None:
        if self._is_over:
            return
        self._turn, before = self._turn + 1, len(self._exchanges)
        deadline = monotonic() + _SHARE_OF_TIMEOUT * self._command.timeout
        if self._command.say:
            self._program.say(text)
            self._wait(before, deadline, until_exit=False)
        # A program that has not answered the last turn may be reading to the end of its input.
        if self._turn >= len(self._command.say) and len(self._exchanges) == before:
            self._program.end_input()
            self._wait(before, deadline, until_exit=True)
            self._is_over = True
        self._is_over |= self._program.process.poll() is not None
        self._refuse_failure(before)

    def _wait(self, before: int, deadline: float, *, until_exit: bool) -> None:
        program, activity, sent = self._program, object(), before
        active_at = replied_at = monotonic()
        while program.process.poll() is None and not self._capture.provider.is_exhausted:
            sleep(_POLL_SECONDS)
            now = monotonic()
            if len(self._exchanges) > sent:
                sent, replied_at = len(self._exchanges), now
            has_reply = sent > before and not self._exchanges[sent - 1].reply.calls
            if until_exit:
                if program.repeats_itself and now - replied_at > _IDLE_WITHOUT_REPLY:
                    return
            else:
                ticks = processor_time(program.process.pid)
                earlier, activity = activity, (ticks, sent, program.bytes_written)
                if ticks is None or activity != earlier or program.has_unread_input:
                    active_at = now
                if now - active_at > (_IDLE_AFTER_REPLY if has_reply else _IDLE_WITHOUT_REPLY):
                    return
            may_be_done = has_reply or (until_exit and bool(sent) and sent == before)
            if may_be_done and now - replied_at > _SECONDS_AFTER_REPLY:
                self._capture.warnings.append(_CUT_OFF if until_exit else _MOVED_ON)
                return
            if now > deadline:
                what = "did not finish its turn" if sent > before else self._capture.sent_nothing()
                raise program.failure(f"{what} in time; if it is just slow, raise --timeout")

    def _refuse_failure(self, before: int) -> None:
        if self._capture.unreadable or self._capture.provider.is_exhausted:
            return  # the conversation reports these
        code = self._program.process.poll()
        # Many programs end with an error when their input does, as Python's `input()` makes them.
        may_miss_input = self._program.has_lost_input and 0 < before == len(self._exchanges)
        if code and not may_miss_input:
            how = f"signal {-code}" if code < 0 else f"exit code {code}"
            when = f" in turn {self._turn}" if self._command.say else ""
            raise self._program.failure(f"ended with {how}{when}")
        if self._is_over and not self._exchanges:
            hint = "" if self._command.say else "; if it waits for a user, give it --say TEXT"
            raise self._program.failure(f"{self._capture.sent_nothing()}{hint}")
