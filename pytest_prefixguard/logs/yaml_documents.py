"""YAML, read as plain data and within a limit on what its aliases add."""

from typing import Any

from pytest_prefixguard.config import ConfigError

_MOST_GROWTH = 100


def yaml_documents(data: bytes) -> list[object]:
    from pytest_prefixguard.yaml_library import yaml

    class Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
        """Reads any tag as plain data, so that no file can run code."""

    def as_data(loader: Any, tag: str, node: Any) -> Any:
        if isinstance(node, yaml.ScalarNode):
            return loader.construct_yaml_binary(node) if "binary" in tag else node.value
        is_mapping = isinstance(node, yaml.MappingNode)
        return (loader.construct_mapping if is_mapping else loader.construct_sequence)(node, True)

    Loader.add_multi_constructor("", as_data)
    Loader.add_constructor("tag:yaml.org,2002:value", lambda _, node: node.value)
    try:
        documents = list(yaml.load_all(data, Loader))
        size = _expanded_size(documents, {})
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise ConfigError(f"neither JSON nor YAML: {' '.join(str(error).split())}") from None
    if size > _MOST_GROWTH * len(data):
        raise ConfigError(f"its YAML aliases make it over {_MOST_GROWTH} times as large")
    return documents


def _expanded_size(value: object, known: dict[int, int]) -> int:
    if not isinstance(value, dict | list):
        return len(value) if isinstance(value, str | bytes) else 1
    if id(value) not in known:
        items = value.values() if isinstance(value, dict) else value
        known[id(value)] = 1 + sum(_expanded_size(item, known) for item in items)
    return known[id(value)]
