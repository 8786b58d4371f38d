"""Have the kernel refuse what an audit hook cannot see: native code and other programs."""

import ctypes
import json
import os
import shutil
import struct
import subprocess
import sys
from collections.abc import Collection, Mapping
from functools import cache

SWITCH = "PREFIXGUARD_KERNEL_SANDBOX"
"""Set this variable to 0 to do without the kernel's help."""

_IS_SANDBOXED = "PREFIXGUARD_UNDER_SANDBOX_EXEC"

# Landlock's system calls and access rights, as <linux/landlock.h> numbers them.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_RULE_PATH, _RULE_PORT = 1, 2
_WRITE_FILE, _REFER, _TRUNCATE = 1 << 1, 1 << 13, 1 << 14
_MAKE_AND_REMOVE = sum(1 << bit for bit in range(4, 13))
_CONNECT_TCP, _SIGNALS = 1 << 1, 1 << 1
_NO_NEW_PRIVILEGES = 38
_HTTPS = 443


def _is_wanted() -> bool:
    return os.environ.get(SWITCH) != "0"


def https_ban(environment: Mapping[str, str]) -> int | None:
    """Return the descriptor of a Landlock ruleset that refuses the HTTPS port, where there is one.

    Landlock knows ports but not hosts, and it lists only what is allowed. That takes a system call
    for each port, so a session makes the ruleset once for all of its children.
    """
    if sys.platform != "linux" or environment.get(SWITCH) == "0":
        return None
    libc = ctypes.CDLL(None)
    handled = struct.pack("=QQ", _REFER, _CONNECT_TCP)
    ruleset: int = libc.syscall(_CREATE_RULESET, handled, len(handled), 0)
    if ruleset < 0:
        return None
    # Any ruleset forbids moving a file to another folder, unless it has a rule that allows it.
    _allow_path(libc, ruleset, "/", _REFER)
    for port in range(2**16):
        if port != _HTTPS:
            libc.syscall(_ADD_RULE, ruleset, _RULE_PORT, struct.pack("=QQ", _CONNECT_TCP, port), 0)
    return ruleset


def restrict_this_process(writable: Collection[str], ban: int | None = None) -> bool:
    """On Linux, bind this thread and all that it starts. Returns whether the kernel helps.

    `ban` comes from `https_ban`, and is closed here.
    """
    if sys.platform != "linux" or not _is_wanted():
        return _IS_SANDBOXED in os.environ
    libc = ctypes.CDLL(None)
    version = libc.syscall(_CREATE_RULESET, None, 0, 1)
    if version < 2:  # the first version forbids moving a file to another folder
        return False
    file_rights = _WRITE_FILE | (_TRUNCATE if version >= 3 else 0)
    rights = file_rights | _MAKE_AND_REMOVE | _REFER
    handled = struct.pack("=QQQ", rights, 0, _SIGNALS if version >= 6 else 0)
    ruleset = libc.syscall(_CREATE_RULESET, handled, len(handled), 0)
    if ruleset < 0:
        return False
    layers = [ruleset] if ban is None else [ruleset, ban]
    try:
        for path in filter(os.path.exists, writable):
            _allow_path(libc, ruleset, path, rights if os.path.isdir(path) else file_rights)
        libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        return all(libc.syscall(_RESTRICT_SELF, layer, 0) == 0 for layer in layers)
    finally:
        for layer in layers:
            os.close(layer)


def _allow_path(libc: ctypes.CDLL, ruleset: int, path: str, rights: int) -> None:
    if sys.platform == "linux":
        descriptor = os.open(path, os.O_PATH)
        libc.syscall(_ADD_RULE, ruleset, _RULE_PATH, struct.pack("=Qi", rights, descriptor), 0)
        os.close(descriptor)


def command_prefix(writable: Collection[str], environment: Mapping[str, str]) -> list[str]:
    """On macOS, the words that start a command under the same limits on writing."""
    program = _sandbox_exec() if sys.platform == "darwin" and _is_wanted() else None
    if program is None:
        return []
    # macOS removes these variables when it starts one of its own programs, so `env` sets them anew.
    restored = [f"{k}={v}" for k, v in environment.items() if k.startswith("DYLD_")]
    return [program, "-p", _profile(writable), "/usr/bin/env", f"{_IS_SANDBOXED}=1", *restored]


def _profile(writable: Collection[str]) -> str:
    paths = " ".join(f"(subpath {json.dumps(path, ensure_ascii=False)})" for path in writable)
    return f"(version 1)(allow default)(deny file-write*)(allow file-write* {paths})"


@cache
def _sandbox_exec() -> str | None:
    """The program, if it works here. It fails inside another sandbox, such as a coding agent's."""
    program = shutil.which("sandbox-exec")
    if program is None:
        return None
    trial = [program, "-p", _profile(["/dev"]), "/usr/bin/true"]
    return None if subprocess.run(trial, capture_output=True).returncode else program
