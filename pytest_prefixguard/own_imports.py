"""Keep pytest from rewriting the assertions of this package.

pytest rewrites every module of an installed plugin, and cannot use the bytecode that pip made.
Where it may not store its own, as in many containers, each session would compile them all again.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType


class _PlainFinder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        is_ours = name.startswith(f"{__package__}.")
        return PathFinder.find_spec(name, path, target) if is_ours else None


def skip_assertion_rewriting() -> None:
    if _PlainFinder not in sys.meta_path:
        sys.meta_path.insert(0, _PlainFinder)
