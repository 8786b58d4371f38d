"""The size of a fresh install, without bytecode.

python benchmarks/install_size.py [PYTHON ...]

Each interpreter gets an empty environment, into which pip installs this checkout. The target is
for the bytes of the files that this adds to site-packages, in MB of a million bytes.
"""

import subprocess
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parents[1]
TARGET_MB = 60
BLOCK = 4096


def sizes(folder: Path) -> dict[Path, int]:
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(folder): path.stat().st_size for path in files}


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True).strip()


def measure(interpreter: str) -> float:
    with TemporaryDirectory() as name:
        output(interpreter, "-m", "venv", name)
        python = Path(name, "Scripts" if sys.platform == "win32" else "bin", "python")
        folder = Path(output(python, "-c", "import sysconfig as s; print(s.get_path('purelib'))"))
        before = sizes(folder)
        quietly = ["--quiet", "--disable-pip-version-check"]
        output(python, "-m", "pip", "install", *quietly, "--no-compile", ROOT)
        after = sizes(folder)
        version = output(python, "--version")
    added = {path: size for path, size in after.items() if path not in before}
    packages: Counter[str] = Counter()
    for path, size in added.items():
        packages[path.parts[0].split(".")[0].split("-")[0]] += size
    total = packages.total() / 1e6
    in_blocks = sum(-(-size // BLOCK) * BLOCK for size in added.values()) / 1e6
    print(f"{version}: {total:.1f} MB (target: at most {TARGET_MB} MB)")
    print(f"  with the environment's own pip: {sum(after.values()) / 1e6:.1f} MB")
    print(f"  without pip, in disk blocks of 4 KiB: {in_blocks:.1f} MB")
    print("  " + ", ".join(f"{name} {size / 1e6:.2f}" for name, size in packages.most_common(30)))
    return total


if __name__ == "__main__":
    totals = [measure(interpreter) for interpreter in sys.argv[1:] or [sys.executable]]
    sys.exit(int(max(totals) > TARGET_MB))
