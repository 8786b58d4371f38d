"""Let prefixguard be imported in an environment that has neither it nor its dependencies.

The parent reads the requests, so a subprocess has little use for orjson and xxhash. It gets
stand-ins from the standard library, which work in any version of Python. The program never sees
them, since a library may behave differently where it finds orjson.
"""

import hashlib
import importlib.util
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

_PACKAGE = "pytest_prefixguard"


def _dumps(value: object, default: Any = None, option: int = 0) -> bytes:
    return json.dumps(value, default=default, ensure_ascii=False, separators=(",", ":")).encode()


def _hash(data: bytes | str = b"") -> Any:
    return hashlib.blake2b(data.encode() if isinstance(data, str) else data, digest_size=16)


_STAND_INS: dict[str, dict[str, object]] = {
    "orjson": {
        "loads": json.loads,
        "dumps": _dumps,
        "JSONDecodeError": json.JSONDecodeError,
        "JSONEncodeError": TypeError,
        "OPT_APPEND_NEWLINE": 0,
        "OPT_SORT_KEYS": 0,
    },
    "xxhash": {
        "xxh3_128": _hash,
        "xxh3_128_digest": lambda data: _hash(data).digest(),
        "xxh3_64_hexdigest": lambda data: _hash(data).hexdigest()[:16],
    },
}


@contextmanager
def importable(package_folder: str) -> Iterator[None]:
    """The package is the parent's own, even if this environment has another release of it."""
    missing = [name for name in _STAND_INS if importlib.util.find_spec(name) is None]
    for name in missing:
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name]).update(_STAND_INS[name])
    try:
        location = os.path.join(package_folder, "__init__.py")
        spec = importlib.util.spec_from_file_location(_PACKAGE, location)
        if spec and spec.loader and _PACKAGE not in sys.modules:
            sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[_PACKAGE])
        yield
    finally:
        for name in missing:
            del sys.modules[name]
