"""Read the files that `--prefixguard-report` writes."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pytest_prefixguard.config import ConfigError

T = TypeVar("T")
_MOST_TOKENS = 10**12


@dataclass(frozen=True)
class Block:
    label: str = field(compare=False)
    digest: str
    tokens: int = field(compare=False)
    has_breakpoint: bool


@dataclass(frozen=True)
class Fingerprint:
    """Sizes are not compared, since masked text counts in them."""

    digest: str
    model: str
    tokens: int = field(compare=False)
    blocks: tuple[Block, ...] = ()
    needs_breakpoint: bool = False
    lacks_breakpoint: bool = False
    lifetime: str = ""
    tiers: tuple[tuple[str, str], ...] = ()


class Check(NamedTuple):
    test: str
    outcome: str
    first: list[Fingerprint]
    """Its first prefix, as every report has it. Empty where none was built."""
    every: list[Fingerprint] | None
    """None in the reports of the first release."""


def read_report(path: Path) -> list[Check]:
    try:
        report = json.loads(path.read_bytes())
        if (version := _field(report, "version", int)) != 1:
            raise ConfigError(f"{path} has version {version}; this prefixguard reads version 1")
        return list(map(_check, _field(report, "checks", list)))
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not a report of --prefixguard-report: {error}") from None


def _check(data: Any) -> Check:
    test, outcome = _field(data, "test", str), _field(data, "outcome", str)
    first = [_fingerprint(data)] if data.get("digest") and data.get("tokens") else []
    every = list(map(_fingerprint, _field(data, "fingerprints", list, [])))
    return Check(test, outcome, first, every if "fingerprints" in data else None)


def _fingerprint(data: Any) -> Fingerprint:
    return Fingerprint(
        _field(data, "digest", str),
        _field(data, "model", str, ""),
        _tokens(data),
        tuple(map(_block, _field(data, "blocks", list, []))),
        _field(data, "needs_breakpoint", bool, False),
        _field(data, "lacks_breakpoint", bool, False),
        _field(data, "lifetime", str, ""),
        tuple((key, str(value)) for key, value in _field(data, "tiers", dict, {}).items()),
    )


def _block(data: Any) -> Block:
    label, digest = _field(data, "label", str), _field(data, "digest", str)
    return Block(label, digest, _tokens(data), _field(data, "breakpoint", bool, False))


def _tokens(data: Any) -> int:
    if not 0 <= (tokens := _field(data, "tokens", int)) < _MOST_TOKENS:
        raise ValueError("`tokens` is out of range")
    return tokens


def _field(data: Any, key: str, kind: type[T], default: T | None = None) -> T:
    value = data.get(key) if isinstance(data, dict) else None
    value = default if value is None else value
    if not isinstance(value, kind):
        raise ValueError(f"`{key}` is missing or has the wrong type")
    return value
