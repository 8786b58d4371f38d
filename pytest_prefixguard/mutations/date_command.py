"""Make the `date` command tell the mutated time, for prompts that ask a shell."""

import os
import re
import shlex
import shutil
import sys
import time
from pathlib import Path

from pytest_prefixguard.mutations.clock import clock
from pytest_prefixguard.mutations.commands import Launch, Shim, before_each_launch

_SCRIPT = """\
#!/bin/sh
for word; do
    case $word in -[dfjrsv]*|-u[dfjrsv]*|--date*|--file*|--ref*|--set*) exec {real} "$@";; esac
done
read -r now < {now}
exec {real} {option}"$now" "$@"
"""


def install(root: Path, project: Path) -> None:
    real = shutil.which("date")
    if real is None or os.name == "nt":
        return
    folder = root / "date"
    folder.mkdir()
    now, option = folder / "now", "-d @" if sys.platform == "linux" else "-r "
    script = _SCRIPT.format(real=shlex.quote(real), now=shlex.quote(str(now)), option=option)
    (folder / "date").write_bytes(os.fsencode(script))
    (folder / "date").chmod(0o700)
    shim = Shim("date", real, folder, (root, project))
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
    before_each_launch(prepare)
