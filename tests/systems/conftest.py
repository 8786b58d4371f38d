"""Stand-ins for macOS and Windows. Each is seen only by the modules that a test names."""

import ctypes
import ntpath
import os
import sys
from importlib.util import find_spec, module_from_spec
from types import SimpleNamespace

import pytest

from pytest_prefixguard import system


class Altered:
    """A module with some of its attributes replaced."""

    def __init__(self, module, **replacements):
        vars(self).update(replacements, _module=module)

    def __getattr__(self, name):
        return getattr(self._module, name)


@pytest.fixture
def pretend(monkeypatch):
    def on(platform, *modules, **in_os):
        for module in modules:
            if hasattr(module, "sys"):
                monkeypatch.setattr(module, "sys", Altered(sys, platform=platform))
            if hasattr(module, "os"):
                monkeypatch.setattr(module, "os", Altered(os, **in_os))

    return on


@pytest.fixture
def windows_paths(pretend):
    """The modules see Windows' paths, and no file system behind them."""
    path = Altered(ntpath, realpath=ntpath.normpath)
    return lambda *modules: pretend("win32", *modules, path=path, sep="\\", pathsep=";")


@pytest.fixture
def win32(monkeypatch):
    """Load our Win32 calls over a library that notes each call, and opens files as POSIX does."""
    if sys.platform == "win32":
        pytest.skip("the other tests make the real calls here")
    calls = []

    def library(name, **options):
        class Library:
            def __getattr__(self, name):
                def function(*arguments):
                    for kind, argument in zip(function.argtypes, arguments, strict=True):
                        kind.from_param(argument)  # raises as the real call would
                    calls.append((name, *arguments))
                    if name == "CreateFileW":
                        return os.open(arguments[0], os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o666)
                    return len(calls)

                return function

        return Library()

    spec = find_spec("pytest_prefixguard.system.windows")
    windows = module_from_spec(spec)
    with monkeypatch.context() as loading:
        loading.setattr(sys, "platform", "win32")
        loading.setattr(ctypes, "WinDLL", library, raising=False)
        loading.setitem(sys.modules, "msvcrt", SimpleNamespace(open_osfhandle=lambda it, _: it))
        spec.loader.exec_module(windows)
    windows.os = Altered(os, O_NOINHERIT=0x80)
    monkeypatch.setitem(sys.modules, spec.name, windows)
    monkeypatch.setattr(system, "windows", windows, raising=False)
    return SimpleNamespace(
        module=windows, calls=lambda name: [call[1:] for call in calls if call[0] == name]
    )
