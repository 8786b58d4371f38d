"""Make a Python that is about to start run our `sitecustomize`."""

import os
import re
import shutil
import sys
from pathlib import Path

from pytest_prefixguard.capture.launches import Launch

STARTUP_FOLDER = Path(__file__).with_name("startup")
_OURS = "PREFIXGUARD_"
_INTERPRETER = os.path.realpath(sys.executable)
# Python's one-letter options that take no value, and perhaps after them one that does.
_OPTIONS = re.compile(r"-([bBdEiIOPqRsSuvx]*)([cmWX].*)?", re.DOTALL)


def add_bootstrap(launch: Launch) -> None:
    """Make a launch run our `sitecustomize`, and pass it our variables even if it has its own."""
    environment = launch.environment
    for name, value in os.environ.items():
        if name.startswith(_OURS) or name == "SYSTEMROOT":  # Windows opens no socket without it
            environment.setdefault(name, value)
    if is_this_python(launch):
        _stop_ignoring_the_environment(launch)
    folders = environment["PYTHONPATH"].split(os.pathsep) if environment.get("PYTHONPATH") else []
    others = [folder for folder in folders if folder != str(STARTUP_FOLDER)]
    environment["PYTHONPATH"] = os.pathsep.join([str(STARTUP_FOLDER), *others])


def is_this_python(launch: Launch) -> bool:
    if launch.shell or not Path(launch.program).name.lower().startswith(("python", "pypy")):
        return False
    found = shutil.which(launch.program, path=os.pathsep.join(os.get_exec_path(launch.environment)))
    return found is not None and os.path.realpath(found) == _INTERPRETER


def _stop_ignoring_the_environment(launch: Launch) -> None:
    """`-E` and `-I` would ignore PYTHONPATH. Get their effect by removing what they ignore."""
    is_value = False
    for index, word in enumerate(launch.words[1:], 1):
        if is_value:
            is_value = False
            continue
        if word == "-" or not (options := _OPTIONS.fullmatch(word)):
            return
        flags, rest = options[1], options[2] or ""
        if "E" in flags or "I" in flags:
            # An option cannot be left empty, and -R only asks for what is the default.
            launch.words[index] = "-" + flags.replace("I", "sP").replace("E", "R") + rest
            for name in [name for name in launch.environment if name.startswith("PYTHON")]:
                del launch.environment[name]
        if rest.startswith(("c", "m")):
            return
        is_value = rest in ("W", "X")
