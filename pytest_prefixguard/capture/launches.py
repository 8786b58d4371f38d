"""See and change each process that this one is about to start, however it is started."""

import inspect
import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import chdir, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial, wraps
from pathlib import Path, PureWindowsPath
from types import ModuleType
from typing import Any

from pytest_prefixguard.capture.patches import Patches

_SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "cmd", "powershell", "pwsh"}
_FIRST_WORD = re.compile(r'(?i)"[^"]*"|[a-z]:.*?\.exe\b|\S+')
_Popen = subprocess.Popen  # the real class, even while a test has a mock in its place
_SIGNATURE = inspect.signature(_Popen.__init__)


@dataclass
class Launch:
    """A process that is about to start. Change its words, environment, folder or executable."""

    words: list[str]
    environment: dict[str, str]
    folder: Path
    shell: bool = False
    executable: str | None = None
    once_started: Callable[[subprocess.Popen[Any]], None] | None = None
    """Is not called for `os.posix_spawn` and `os.exec*`, which make no `Popen`."""

    @property
    def program(self) -> str:
        return self.executable or (self.words[0] if self.words else "")

    @property
    def name(self) -> str:
        """The program without its folder and suffix, such as `git`."""
        if sys.platform != "win32":
            return Path(self.program).stem
        # Windows takes a whole command line in one string, even without a shell.
        first = _FIRST_WORD.match(self.program) if len(self.words) == 1 else None
        return PureWindowsPath(first[0].strip('"') if first else self.program).stem.lower()

    @property
    def is_script(self) -> bool:
        return self.shell or self.name in _SHELLS


_preparers: list[Callable[[Launch], None]] = []
_lock = threading.RLock()
# One way of starting a process is often built on another, and a launch is prepared only once.
_is_prepared: ContextVar[bool] = ContextVar("is_prepared", default=False)


@contextmanager
def before_each_launch(prepare: Callable[[Launch], None]) -> Iterator[None]:
    """Call a function on each `Launch` before its process starts.

    Such preparers run in the order in which they were entered. A process that a preparer itself
    starts is not prepared.
    """
    with _lock:
        if not _preparers:
            _patches.apply()
        _preparers.append(prepare)
    try:
        yield
    finally:
        with _lock:
            _preparers.remove(prepare)
            if not _preparers:
                _patches.undo()


def _intercepted(start: Callable[..., Any]) -> Callable[[Any], Any]:
    """Make a wrapper that calls `start(original, ...)` for each launch that is still unprepared."""

    def wrap(original: Any) -> Any:
        @wraps(original)
        def start_prepared(*args: Any, **kwargs: Any) -> Any:
            if not _preparers or _is_prepared.get():
                return original(*args, **kwargs)
            token = _is_prepared.set(True)
            try:
                return start(original, *args, **kwargs)
            finally:
                _is_prepared.reset(token)

        return start_prepared

    return wrap


def _described(
    words: Iterable[Any],
    environment: Mapping[Any, Any] | None = None,
    executable: Any = None,
    folder: Any = None,
    shell: bool = False,
) -> Launch:
    variables = os.environ if environment is None else environment
    if sys.platform == "win32":  # where `Path` and `PATH` are one variable
        variables = {name.upper(): value for name, value in variables.items()}
    return Launch(
        [os.fsdecode(word) for word in words],
        {os.fsdecode(name): os.fsdecode(value) for name, value in variables.items()},
        Path(os.fsdecode(folder or ".")),
        shell,
        os.fsdecode(executable) if executable else None,
    )


def _prepared(given: Launch) -> Launch:
    launch = replace(given, words=list(given.words), environment=dict(given.environment))
    for prepare in list(_preparers):
        prepare(launch)
    return launch


def _popen(original: Any, process: Any, *args: Any, **kwargs: Any) -> None:
    process._child_created = False  # `__del__` reads it, even if the arguments are wrong
    call = _SIGNATURE.bind(process, *args, **kwargs)
    options = call.arguments
    command = options["args"]
    is_text = isinstance(command, str | bytes | os.PathLike)
    if not is_text and iter(command) is command:  # an iterator can be read only once
        command = options["args"] = list(command)
    given = _described(
        [command] if is_text else command,
        options.get("env"),
        options.get("executable"),
        options.get("cwd"),
        shell=bool(options.get("shell")),
    )
    launch = _prepared(given)
    if launch.words != given.words:
        options["args"] = launch.words[0] if is_text and len(launch.words) == 1 else launch.words
    for option, name in (("env", "environment"), ("executable", "executable"), ("cwd", "folder")):
        if getattr(launch, name) != getattr(given, name):
            options[option] = getattr(launch, name)
    original(*call.args, **call.kwargs)
    process.args = command
    if launch.once_started:
        launch.once_started(process)


def _start(launch: Launch, **options: Any) -> subprocess.Popen[bytes]:
    process = _Popen(
        launch.words[0] if launch.shell and len(launch.words) == 1 else launch.words,
        executable=launch.executable,
        env=launch.environment,
        cwd=launch.folder,
        shell=launch.shell,
        restore_signals=False,
        **options,
    )
    if launch.once_started:
        launch.once_started(process)
    return process


def _system(original: Any, command: Any) -> Any:
    given = _described([command], shell=True)
    if (launch := _prepared(given)) == given:
        return original(command)
    code = _start(launch, close_fds=False).wait()
    if os.name == "nt":
        return code
    return -code if code < 0 else code << 8  # in the form that `os.wait` gives


def _multiprocessing_spawn(original: Any, path: Any, args: Any, passfds: Any) -> Any:
    given = _described(args, executable=path)
    if (launch := _prepared(given)) == given:
        return original(path, args, passfds)
    process = _start(launch, pass_fds=[int(descriptor) for descriptor in passfds])
    process.returncode = 0  # multiprocessing waits for the process, so `Popen` must not
    return process.pid


def _create_process(original: Any, program: Any, command_line: str, *options: Any) -> Any:
    """multiprocessing on Windows calls `_winapi.CreateProcess` itself."""
    if "--multiprocessing-fork" not in command_line:
        return original(program, command_line, *options)
    *first, environment, folder, startup = options
    launch = _prepared(_described([command_line], environment, program, folder))
    return original(program, command_line, *first, launch.environment, str(launch.folder), startup)


def _without_shell(path: Any, words: Any, environment: Any) -> Launch:
    """The executable is named only where it is not the first word, as it is for `Popen`."""
    launch = _described(words, environment, path)
    return replace(launch, executable=None) if [launch.executable] == launch.words[:1] else launch


def _posix_spawn(original: Any, path: Any, argv: Any, env: Any, **options: Any) -> Any:
    given = _without_shell(path, argv, env)
    if (launch := _prepared(given)) == given:
        return original(path, argv, env, **options)
    if launch.folder == given.folder:
        return original(launch.program, launch.words, launch.environment, **options)
    # `posix_spawn` takes no folder, so a shell goes there first.
    words = ["sh", "-c", 'cd "$0" && exec "$@"', launch.folder, launch.program, *launch.words[1:]]
    return original("/bin/sh", words, launch.environment, **options)


def _exec(with_environment: str, original: Any, *args: Any, **kwargs: Any) -> Any:
    path, words, environment, *_ = (*args, *kwargs.values(), None)
    if isinstance(path, int):  # an open file, which has no name to show to a preparer
        return original(*args, **kwargs)
    given = _without_shell(path, words, environment)
    if (launch := _prepared(given)) == given:
        return original(*args, **kwargs)
    with chdir(launch.folder):
        return getattr(os, with_environment)(launch.program, launch.words, launch.environment)


def _patch_os(module: ModuleType, patches: Patches) -> None:
    """Patch the functions of `os` that start a process.

    The other `os.exec*` functions, and on POSIX `os.spawn*`, call these.
    """
    starts: dict[str, Callable[..., Any]] = {
        "system": _system,
        "posix_spawn": _posix_spawn,
        "posix_spawnp": _posix_spawn,
        "execv": partial(_exec, "execve"),
        "execve": partial(_exec, "execve"),
        "execvp": partial(_exec, "execvpe"),
        "execvpe": partial(_exec, "execvpe"),
    }
    for name, start in starts.items():
        if hasattr(module, name):
            patches.wrap(module, name, _intercepted(start))


def _patch_subprocess(module: ModuleType, patches: Patches) -> None:
    patches.wrap(_Popen, "__init__", _intercepted(_popen))


def _patch_multiprocessing(module: ModuleType, patches: Patches) -> None:
    patches.wrap(module, "spawnv_passfds", _intercepted(_multiprocessing_spawn))


def _patch_winapi(module: ModuleType, patches: Patches) -> None:
    patches.wrap(module, "CreateProcess", _intercepted(_create_process))


_patches = Patches(
    {
        "os": _patch_os,
        "subprocess": _patch_subprocess,
        "multiprocessing.util": _patch_multiprocessing,
        "_winapi": _patch_winapi,
    }
)
