"""The `git` that shells and scripts find on a child's PATH."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path

from pytest_prefixguard.mutations.git.routing import Router

_START = (
    "import sys; sys.path.append(sys.argv.pop(1)); "
    "from pytest_prefixguard.mutations.git.shim import main; main()"
)
_TIMEOUT = """\
if {grep} -q git-timeout {state}; then
    case " $* " in *[\\ /]git\\ *) exit 124;; esac
fi
exec {real} "$@"
"""


def shim_folder(root: Path) -> Path:
    return root / "bin"


def publish_state(root: Path, state: Collection[str]) -> None:
    """Tell the shims which git mutations are in force."""
    (root / "git-state").write_text(" ".join(state), encoding="ascii")


def write_shims(router: Router) -> None:
    folder = shim_folder(router.root)
    folder.mkdir()
    publish_state(router.root, ())
    packages = str(Path(__file__).parents[3])
    start = [sys.executable, "-ISB", "-c", _START, packages, router.git, str(router.root)]
    if os.name == "nt":
        (folder / "git.cmd").write_text(f"@{subprocess.list2cmdline(start)} %*\n", encoding="oem")
        return
    scripts = {"git": f'exec {shlex.join(start)} "$@"\n'}
    for name in ("timeout", "gtimeout"):
        if real := shutil.which(name):
            paths = {"real": real, "grep": shutil.which("grep"), "state": router.root / "git-state"}
            scripts[name] = _TIMEOUT.format(**{k: shlex.quote(str(v)) for k, v in paths.items()})
    for name, script in scripts.items():
        (folder / name).write_bytes(os.fsencode(f"#!/bin/sh\n{script}"))
        (folder / name).chmod(0o700)


def main() -> None:
    git, root, *args = sys.argv[1:]
    state = Path(root, "git-state").read_text(encoding="ascii").split()
    if "git-missing" in state:
        print("git: command not found", file=sys.stderr)
        sys.exit(127)
    route = Router(git, Path(root)).route(args, Path.cwd(), os.environ, state)
    sys.exit(subprocess.call([git, *route.args], env=route.environment))
