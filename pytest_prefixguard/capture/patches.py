"""Patches libraries that are loaded now or later, without loading any, and undoes it all."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Patcher = Callable[[ModuleType, "Patches"], None]
_INHERITED = object()


class Patches:
    """While applied, this is also an import finder that watches for the modules to patch."""

    def __init__(self, patchers: Mapping[str, Patcher]) -> None:
        self._patchers = patchers
        self._replaced: dict[tuple[type | ModuleType, str], tuple[Any, Any]] = {}

    @contextmanager
    def applied(self) -> Iterator[None]:
        try:
            self.apply()
            yield
        finally:
            self.undo()

    def apply(self) -> None:
        sys.meta_path.insert(0, self)
        for name in self._patchers:
            if module := sys.modules.get(name):
                self._patch(name, module)

    def undo(self) -> None:
        if self in (sys.meta_path or ()):  # it is None while Python shuts down
            sys.meta_path.remove(self)
        for (owner, name), (original, wrapper) in self._replaced.items():
            # A later patch of someone else's stays; ours, beneath it, then passes calls through.
            if vars(owner).get(name) is not wrapper:
                continue
            if original is _INHERITED:
                delattr(owner, name)
            else:
                setattr(owner, name, original)
        self._replaced.clear()

    def wrap(self, owner: type | ModuleType, name: str, make_wrapper: Callable[[Any], Any]) -> None:
        if (owner, name) not in self._replaced:
            original = vars(owner).get(name, _INHERITED)
            wrapper = make_wrapper(getattr(owner, name))
            setattr(owner, name, wrapper)
            self._replaced[owner, name] = original, wrapper

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._patchers:
            return None
        later_finders = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, path, target) for finder in later_finders)
        spec = next(filter(None, specs), None)
        if spec is not None and spec.loader is not None:
            loader: Any = _LoadThen(spec, lambda module: self._patch(name, module))
            spec.loader = loader
        return spec

    def _patch(self, name: str, module: ModuleType) -> None:
        if self in sys.meta_path:
            self._patchers[name](module, self)


class _LoadThen:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, spec: ModuleSpec, then: Callable[[ModuleType], None]) -> None:
        self._spec = spec
        self._loader: Any = spec.loader
        self._then = then

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        self._then(module)
