"""Output formats. Each module here has `write(findings)`, and is named for its format."""

import os

NAMES = sorted(name[:-3] for name in os.listdir(__path__[0]) if not name.startswith("_"))


def shown(path: str) -> str:
    """A path as output gives it: from the working directory, with forward slashes."""
    return os.path.relpath(path).replace(os.sep, "/")
