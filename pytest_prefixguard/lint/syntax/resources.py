"""Files that are not Python, found by the names that the code gives them."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from pytest_prefixguard.config import ConfigError
from pytest_prefixguard.system.paths import common_folder

SUFFIXES = (
    *(".j2", ".jinja", ".jinja2", ".tmpl", ".tpl", ".template", ".prompt", ".mustache", ".hbs"),
    *(".md", ".txt", ".xml", ".html", ".yaml", ".yml", ".json", ".toml"),
)
_SCHEME = re.compile(r"^.*(://|\0)|^[./]*/")


class Resources:
    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = [path for path in paths if path.endswith(SUFFIXES)]
        self.read: dict[str, str] = {}

    @cached_property
    def _by_base_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self.paths:
            found.setdefault(os.path.basename(path), []).append(path)
        return found

    def listing(self) -> list[str]:
        return self.paths

    def named(self, name: str, near: str) -> list[str]:
        """The files whose path ends in `name`; of several, those nearest to `near`."""
        if not name.endswith(SUFFIXES) or "\n" in name:
            return []
        self.listing()  # noted whole, since `name` may be a prompt's text
        ending = os.sep + os.path.normpath(_SCHEME.sub("", name)).lstrip(os.sep)
        paths = [
            p for p in self._by_base_name.get(os.path.basename(ending), ()) if p.endswith(ending)
        ]
        shared = {path: len(common_folder([path, near])) for path in paths}
        return [path for path in paths if shared[path] == max(shared.values())]

    def text(self, path: str) -> str:
        if path not in self.read:
            try:
                self.read[path] = Path(path).read_text(encoding="utf-8-sig", errors="replace")
            except OSError as error:
                raise ConfigError(f"{path}: {error.strerror}") from None
        return self.read[path]

    def strings_at(self, path: str, keys: Sequence[str]) -> list[str]:
        """The strings under `keys` in a YAML, JSON or TOML file."""
        import tomllib

        from pytest_prefixguard.yaml_library import yaml

        text = self.text(path)
        try:
            loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
            data = tomllib.loads(text) if path.endswith(".toml") else yaml.load(text, loader)
        except (yaml.YAMLError, ValueError):
            return []
        return list(_strings(data, keys, set()))


def _strings(data: object, keys: Sequence[str], seen: set[int]) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list) and id(data) not in seen:  # YAML anchors can form cycles
        seen.add(id(data))
        if isinstance(data, dict) and keys and keys[0][0] != "[":
            yield from _strings(data.get(keys[0]), keys[1:], seen)
        else:
            for item in data.values() if isinstance(data, dict) else data:
                yield from _strings(item, keys[1:], seen)
