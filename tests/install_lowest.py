"""Install the oldest version of each dependency that `pyproject.toml` allows."""

import subprocess
import sys
import tomllib
from pathlib import Path

settings = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))
oldest = [name.replace(">=", "==") for name in settings["project"]["dependencies"]]
tools = settings["dependency-groups"]["test"]
subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", *oldest, *tools], check=True)
