"""Import the project's modules from the copy, even if an editable install names the original."""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from types import ModuleType

from pytest_prefixguard.sandbox.paths import Layout


class CopyFinder:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    def install(self) -> None:
        sys.path[:] = map(self._layout.moved, sys.path)
        sys.meta_path.insert(0, self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        later_finders = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (f.find_spec(name, path, target) for f in later_finders if hasattr(f, "find_spec"))
        spec = next(filter(None, specs), None)
        origin = spec.origin if spec and spec.has_location else None
        if not origin or name.startswith("pytest_prefixguard") or "site-packages" in origin:
            return spec
        moved = self._layout.moved(origin)
        is_copied = moved != origin and os.path.exists(moved)
        return spec_from_file_location(name, moved) if is_copied else spec
