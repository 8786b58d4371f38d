"""Keep what a subprocess compiles for the next one, since no run may write to `__pycache__`.

uv installs no bytecode, and compiling an SDK takes several times as long as importing it.
"""

import marshal
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from importlib.util import source_hash
from pathlib import Path
from typing import Any

from pytest_prefixguard.sandbox.patching import wrap_method

_FOLDER = "bytecode"


def cache_in(scratch: str) -> None:
    """Write to this child's scratch folder, and read from those of the session's children."""
    own = Path(scratch, _FOLDER)
    own.mkdir(exist_ok=True)
    folders = [str(folder) for folder in Path(scratch).parent.glob(f"*/{_FOLDER}")]

    def source_to_code(
        original: Callable[..., Any], loader: object, source: object, *args: Any, **options: Any
    ) -> Any:
        if options or not isinstance(source, bytes):
            return original(loader, source, *args, **options)
        # The hash depends on the version of Python too. `args` holds the path.
        name = source_hash(ascii((args, sys.flags.optimize)).encode() + source).hex()
        for folder in folders:
            # A run that was killed may have left half a file.
            with suppress(OSError, EOFError, ValueError), open(f"{folder}/{name}", "rb") as file:
                return marshal.loads(file.read())
        code = original(loader, source, *args)
        with suppress(OSError), open(os.path.join(own, name), "xb") as file:
            file.write(marshal.dumps(code))
        return code

    wrap_method(SourceFileLoader, "source_to_code", source_to_code)
