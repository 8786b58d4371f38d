"""The text inside JSON blocks, as its author wrote it and not as JSON escapes it."""

import atexit
import sys
from collections.abc import Callable, Iterator

import orjson

# pytester and `patch.dict(sys.modules)` unload what was imported under them. orjson still points
# into those modules when it is imported again, and would crash Python, so we hold them until exit.
atexit.register(len, dict(sys.modules))


def dump(value: object) -> str:
    """Compact JSON with keys in the order given."""
    return orjson.dumps(value).decode()


def leaves(value: object) -> Iterator[str]:
    """Every key and scalar, in document order."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield key
            yield from leaves(item)
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item)
    else:
        yield value if isinstance(value, str) else dump(value)


def rewrite(value: object, change: Callable[[str], str]) -> str:
    """The JSON of `value` with `change` applied to every key and scalar."""
    if isinstance(value, dict):
        # Written as text because two keys may be changed into one, and both values must stay.
        pairs = (f"{dump(change(key))}:{rewrite(item, change)}" for key, item in value.items())
        return "{" + ",".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ",".join(rewrite(item, change) for item in value) + "]"
    if isinstance(value, str):
        return dump(change(value))
    written = dump(value)
    changed = change(written)
    return written if changed == written else dump(changed)
