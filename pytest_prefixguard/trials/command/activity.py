"""Tell from outside whether a program is working, or waiting for its next line of input."""

import os
import sys
from contextlib import suppress
from pathlib import Path

CAN_SEE_WORK = os.path.exists("/proc/self/stat")
_STATE, _USER_TIME, _SYSTEM_TIME = 0, 11, 12  # fields of a stat file, counted from the name


def processor_time(group: int) -> dict[str, int] | None:
    """The clock ticks that each process of a group has used, or None if one is running now."""
    ticks: dict[str, int] = {}
    if sys.platform != "linux":
        return ticks
    for name in filter(str.isdigit, os.listdir("/proc") if CAN_SEE_WORK else ()):
        with suppress(OSError, IndexError):
            if os.getpgid(int(name)) != group:
                continue
            for thread in os.listdir(f"/proc/{name}/task"):
                status = Path(f"/proc/{name}/task/{thread}/stat").read_bytes()
                fields = status.rpartition(b")")[2].split()
                if fields[_STATE] in (b"R", b"D"):
                    return None
                ticks[thread] = int(fields[_USER_TIME]) + int(fields[_SYSTEM_TIME])
    return ticks


def has_unread_input(pipe: int) -> bool:
    if sys.platform == "win32":
        return False
    import fcntl
    import termios

    return any(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))
