"""What our `sitecustomize` does in a Python subprocess, before the program's own code runs."""

import os
from contextlib import ExitStack
from importlib import import_module

from pytest_prefixguard.capture.launches import before_each_launch
from pytest_prefixguard.capture.recorder import capture_for_parent
from pytest_prefixguard.capture.subprocesses import redirection
from pytest_prefixguard.capture.subprocesses.bootstrap import add_bootstrap
from pytest_prefixguard.capture.subprocesses.link import Link

STARTUP_VARIABLE = "PREFIXGUARD_STARTUP"
_until_exit = ExitStack()


def start() -> None:
    link = Link.from_environment()
    if link:
        redirection.undo_in_this_process()
    try:
        if hook := os.environ.get(STARTUP_VARIABLE):
            module, _, function = hook.partition(":")
            getattr(import_module(module), function)()
    finally:  # a hook that fails must not leave the network open
        if link:
            _until_exit.enter_context(capture_for_parent(link))
        else:
            _until_exit.enter_context(before_each_launch(add_bootstrap))
