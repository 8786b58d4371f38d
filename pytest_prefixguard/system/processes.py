"""Starting programs, and writing their command lines."""

import shlex
import subprocess
import sys


def own_group_flags() -> int:
    """`creationflags` that keep Ctrl-C from a process, as `start_new_session` does on POSIX."""
    if sys.platform == "win32":
        return subprocess.CREATE_NEW_PROCESS_GROUP
    return 0


def quoted(word: str) -> str:
    """One word for this system's shell. cmd.exe knows only double quotes."""
    if sys.platform == "win32":
        escaped = word.replace('"', r"\"")
        return word if shlex.quote(word) == word else f'"{escaped}"'
    return shlex.quote(word)
