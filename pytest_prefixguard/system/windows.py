"""The Win32 calls that the standard library does not offer. Import this only on Windows."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_int32, c_int64, c_size_t, c_uint32, c_void_p, c_wchar_p
from typing import Any

assert sys.platform == "win32"

import msvcrt  # noqa: E402

# Full access for the owner, the system and administrators, and none inherited from the folder.
# This is what `os.mkdir(mode=0o700)` grants.
_PRIVATE = "D:P(A;;FA;;;SY)(A;;FA;;;BA)(A;;FA;;;OW)"
_SDDL_REVISION = 1
_DACL_SECURITY_INFORMATION = 4
_GENERIC_READ, _FILE_APPEND_DATA = 0x8000_0000, 4
_SHARE_READ_WRITE_DELETE = 7
_CREATE_NEW, _OPEN_ALWAYS = 1, 4
_FILE_ATTRIBUTE_NORMAL = 0x80
_INVALID_HANDLE = c_void_p(-1).value
_PROCESS_SET_QUOTA, _PROCESS_TERMINATE = 0x100, 1
_EXTENDED_LIMIT_INFORMATION, _KILL_ON_JOB_CLOSE = 9, 0x2000


class _SecurityAttributes(ctypes.Structure):
    _fields_ = (("length", c_uint32), ("descriptor", c_void_p), ("is_inherited", c_int32))


class _BasicLimits(ctypes.Structure):
    _fields_ = (
        ("times", c_int64 * 2),
        ("flags", c_uint32),
        ("working_set", c_size_t * 2),
        ("processes", c_uint32),
        ("affinity", c_size_t),
        ("priorities", c_uint32 * 2),
    )


class _ExtendedLimits(ctypes.Structure):
    _fields_ = (("basic", _BasicLimits), ("io", c_int64 * 6), ("memory", c_size_t * 4))


def _function(library: str, name: str, result: Any, *parameters: Any) -> Any:
    function = getattr(ctypes.WinDLL(library, use_last_error=True), name)
    function.restype, function.argtypes = result, parameters
    return function


_parse_sddl = _function(
    "advapi32",
    "ConvertStringSecurityDescriptorToSecurityDescriptorW",
    c_int32,
    *(c_wchar_p, c_uint32, c_void_p, c_void_p),
)
_set_file_security = _function(
    "advapi32", "SetFileSecurityW", c_int32, c_wchar_p, c_uint32, c_void_p
)
_create_file = _function(
    "kernel32",
    "CreateFileW",
    c_void_p,
    *(c_wchar_p, c_uint32, c_uint32, c_void_p, c_uint32, c_uint32, c_void_p),
)
_local_free = _function("kernel32", "LocalFree", c_void_p, c_void_p)
_close_handle = _function("kernel32", "CloseHandle", c_int32, c_void_p)
_open_process = _function("kernel32", "OpenProcess", c_void_p, c_uint32, c_int32, c_uint32)
_create_job = _function("kernel32", "CreateJobObjectW", c_void_p, c_void_p, c_wchar_p)
_set_job_limits = _function(
    "kernel32", "SetInformationJobObject", c_int32, c_void_p, c_int32, c_void_p, c_uint32
)
_assign_to_job = _function("kernel32", "AssignProcessToJobObject", c_int32, c_void_p, c_void_p)


def _last_error(path: str) -> OSError:
    error = ctypes.WinError(ctypes.get_last_error())
    error.filename = path
    return error


@contextmanager
def _private_descriptor(path: str) -> Iterator[c_void_p]:
    descriptor = c_void_p()
    if not _parse_sddl(_PRIVATE, _SDDL_REVISION, ctypes.pointer(descriptor), None):
        raise _last_error(path)
    try:
        yield descriptor
    finally:
        _local_free(descriptor)


def open_private(path: str, *, must_be_new: bool) -> int:
    """Return a binary file descriptor that can read, and can write only at the end.

    The C runtime's `O_APPEND` seeks and then writes, so two processes can overwrite each other.
    A handle whose only right to write is FILE_APPEND_DATA appends in one step.
    """
    sys.audit("open", path, None, os.O_RDWR | os.O_APPEND | os.O_CREAT)  # as `os.open` would
    with _private_descriptor(path) as descriptor:
        attributes = _SecurityAttributes(ctypes.sizeof(_SecurityAttributes), descriptor, False)
        handle = _create_file(
            path,
            _GENERIC_READ | _FILE_APPEND_DATA,
            _SHARE_READ_WRITE_DELETE,
            ctypes.pointer(attributes),
            _CREATE_NEW if must_be_new else _OPEN_ALWAYS,
            _FILE_ATTRIBUTE_NORMAL,
            None,
        )
        if handle == _INVALID_HANDLE:
            raise _last_error(path)
    return msvcrt.open_osfhandle(handle, os.O_NOINHERIT)


def make_private(path: str) -> None:
    with _private_descriptor(path) as descriptor:
        if not _set_file_security(path, _DACL_SECURITY_INFORMATION, descriptor):
            raise _last_error(path)


class Job:
    """A process and all that it starts from now on. They end with the job, or with this process.

    Where Windows refuses to make the job, it holds nothing.
    """

    def __init__(self, pid: int) -> None:
        self._handle = _create_job(None, None)
        limits = _ExtendedLimits(_BasicLimits(flags=_KILL_ON_JOB_CLOSE))
        size = ctypes.sizeof(limits)
        _set_job_limits(self._handle, _EXTENDED_LIMIT_INFORMATION, ctypes.pointer(limits), size)
        if process := _open_process(_PROCESS_SET_QUOTA | _PROCESS_TERMINATE, False, pid):
            _assign_to_job(self._handle, process)
            _close_handle(process)

    def end(self) -> None:
        if self._handle:
            _close_handle(self._handle)
            self._handle = None
