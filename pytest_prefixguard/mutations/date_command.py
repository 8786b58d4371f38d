"""Make the `date` command tell the mutated time, for prompts that ask a shell."""

import re
import shlex
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path

from pytest_prefixguard.capture.launches import Launch
from pytest_prefixguard.mutations.clock import clock
from pytest_prefixguard.mutations.shim import Shim

_SCRIPT = """\
for word; do
    case $word in -[dfjrsv]*|-u[dfjrsv]*|--date*|--file*|--ref*|--set*) exec {real} "$@";; esac
done
read -r now < {now}
exec {real} {option}"$now" "$@"
"""


_ASKS_WINDOWS = re.compile(
    r"""(?i)(?:^|[;&|(]|\s[/-]c\s)[\s"']*(?:date(?![\w-])|time\s+/t)|get-date|%(?:date|time)[%:]"""
)
unmoved: list[str] = []
"""Commands that asked Windows for the time, which nothing can change there."""


def _note_if_it_asks(launch: Launch) -> None:
    if launch.name == "date" or (launch.is_script and _ASKS_WINDOWS.search(" ".join(launch.words))):
        unmoved.append(" ".join(launch.words))


def install(scratch: Path) -> Callable[[Launch], None]:
    """Install the `date` script, and return the function that prepares each launch."""
    if sys.platform == "win32":
        return _note_if_it_asks
    real = shutil.which("date")
    if real is None:
        return lambda launch: None
    folder = scratch / "date"
    now, option = folder / "now", "-d @" if sys.platform == "linux" else "-r "
    shim = Shim("date", real, folder, (scratch,))
    shim.write(_SCRIPT.format(real=shlex.quote(real), now=shlex.quote(str(now)), option=option))
    shim.put_on_path()

    def publish(moment: float) -> None:
        # Written over in place, since a script may be reading it.
        with now.open("r+b") as file:
            file.write(b"%d\n" % moment)

    def prepare(launch: Launch) -> None:
        # Any script may ask, but only a command that names `date` is blamed for reading the clock.
        asks = any(re.search(r"(?<![\w-])date\b", word) for word in launch.words)
        publish(time.time() if asks else clock.moment)
        shim.interpose(launch)

    now.write_bytes(b"%d\n" % clock.moment)
    return prepare
