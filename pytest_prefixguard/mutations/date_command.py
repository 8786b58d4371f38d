"""Make the `date` command tell the mutated time, for prompts that ask a shell."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from pytest_prefixguard.mutations.patching import wrap_method

_SCRIPT = """\
#!/bin/sh
for word; do
    case $word in -[dfjrsv]*|-u[dfjrsv]*|--date*|--file*|--ref*|--set*) exec {real} "$@";; esac
done
read -r now < {now}
exec {real} {option}"$now" "$@"
"""


def install(root: Path) -> None:
    real = shutil.which("date")
    if real is None or os.name == "nt":
        return
    folder = root / "date"
    folder.mkdir()
    now, option = folder / "now", "-d @" if sys.platform == "linux" else "-r "
    script = _SCRIPT.format(real=shlex.quote(real), now=shlex.quote(str(now)), option=option)
    (folder / "date").write_bytes(os.fsencode(script))
    (folder / "date").chmod(0o700)
    os.environ["PATH"] = os.pathsep.join([str(folder), *os.get_exec_path()])

    def publish() -> None:
        now.write_text(f"{int(time.time())}\n", encoding="ascii")

    def popen(original: Any, process: Any, args: Any, *more: Any, **options: Any) -> None:
        if re.search(r"(?<![\w-])date\b", str(args)):
            publish()
        original(process, args, *more, **options)

    publish()
    wrap_method(subprocess.Popen, "__init__", popen)
