"""Python runs this as it starts, because prefixguard put this folder first on PYTHONPATH.

Any version of Python may run it, with or without prefixguard installed, and it must stay silent.
"""

import os
import sys


def _start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    stand_ins = __import__("prefixguard_stand_ins") if sys.version_info >= (3, 11) else None
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != here]
    this_module = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")  # the one that this file hides
    except ImportError as error:
        if getattr(error, "name", None) != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this_module)
        if stand_ins:  # an older Python is treated like any other program
            with stand_ins.importable(os.path.normpath(os.path.join(here, "..", "..", ".."))):
                _start_prefixguard()


def _start_prefixguard() -> None:
    try:
        from pytest_prefixguard.capture.subprocess_entry import start
    except Exception:
        return
    start()


if __name__ == "sitecustomize":
    _start()
