"""The options of a check, and how each layer of them is validated and laid over the last."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pytest_prefixguard.cache import markers
from pytest_prefixguard.capture.fake_provider import Script
from pytest_prefixguard.config import ConfigError, unknown
from pytest_prefixguard.mutations.catalog import BUILT_IN, DEFAULTS
from pytest_prefixguard.mutations.custom import custom_mutation
from pytest_prefixguard.mutations.mutation import Mutation
from pytest_prefixguard.prefix import CAUSES
from pytest_prefixguard.providers import Reply

CHECK_KEYS = frozenset(
    {
        *("mutations", "extra_mutations", "skip", "allow", "mask", "forbid", "stable_across"),
        *("restarts", "clear_at_least", "max_input_tokens", "max_tokens", "replies", "writable"),
    }
)
_CAUSES = (*CAUSES, markers.CAUSE)
_ACCUMULATING = ("extra_mutations", "mask", "forbid", "writable")
_WITH_REASONS = ("skip", "allow")


@dataclass(frozen=True)
class Options:
    mutations: tuple[Mutation, ...] = tuple(BUILT_IN[name] for name in DEFAULTS)
    extra_mutations: tuple[Mutation, ...] = ()
    skip: dict[str, str] = field(default_factory=dict)
    allow: dict[str, str] = field(default_factory=dict)
    mask: tuple[re.Pattern[str], ...] = ()
    forbid: tuple[re.Pattern[str], ...] = ()
    stable_across: str = "processes"
    restarts: int = 4
    clear_at_least: int | None = None
    max_input_tokens: int | None = None
    max_tokens: int | None = None
    replies: Script = ()
    fake: bool = False
    timeout: float = 60
    allow_hosts: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()

    @property
    def active(self) -> list[Mutation]:
        chosen = dict.fromkeys((*self.mutations, *self.extra_mutations))
        return [mutation for mutation in chosen if mutation.name not in self.skip]

    def uses(self, name: str) -> bool:
        return BUILT_IN[name] in self.active

    def updated(self, given: Mapping[str, Any], known: frozenset[str]) -> "Options":
        """Lists of patterns, extra mutations and reasons add up; the rest is replaced."""
        changes: dict[str, Any] = {}
        for key, value in given.items():
            if key not in known:
                raise ConfigError(unknown("option", key, known))
            try:
                changes[key] = _PARSERS[key](value)
            except ConfigError as error:
                raise ConfigError(f"{key}: {error}") from None
            if key in _ACCUMULATING:
                changes[key] = getattr(self, key) + changes[key]
            elif key in _WITH_REASONS:
                changes[key] = getattr(self, key) | changes[key]
        options = replace(self, **changes)
        chosen = (*options.mutations, *options.extra_mutations)
        names = {*BUILT_IN, *(mutation.name for mutation in chosen)}
        for name in given.get("skip", ()):
            if name not in names:
                raise ConfigError(f"skip: {unknown('mutation', name, names)}")
        return options


def _many(value: Any) -> list[Any]:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return list(value) if isinstance(value, list | tuple) else [value]


def _mutation(value: object) -> Mutation:
    if not isinstance(value, str) or ":" in value:
        return custom_mutation(value)
    if value not in BUILT_IN:
        raise ConfigError(unknown("mutation", value, BUILT_IN))
    return BUILT_IN[value]


def _mutations(value: object) -> tuple[Mutation, ...]:
    return tuple(map(_mutation, _many(value)))


def _reasons(value: object) -> dict[str, str]:
    if not isinstance(value, Mapping):
        raise ConfigError('give each name with its reason, as in {"name": "reason"}')
    for name, reason in value.items():
        if not isinstance(reason, str) or not reason.strip():
            raise ConfigError(f"{name!r} needs a reason")
    return dict(value)


def _causes(value: object) -> dict[str, str]:
    reasons = _reasons(value)
    for cause in reasons:
        if cause not in _CAUSES:
            raise ConfigError(unknown("cause", cause, _CAUSES))
    return reasons


def _pattern(value: Any) -> re.Pattern[str]:
    if not isinstance(getattr(value, "pattern", value), str):
        raise ConfigError(f"{value!r} is not a regular expression")
    try:
        return re.compile(value)
    except re.error as error:
        raise ConfigError(f"{value!r} is not a regular expression: {error}") from None


def _patterns(value: object) -> tuple[re.Pattern[str], ...]:
    return () if value is None else tuple(map(_pattern, _many(value)))


def _only(what: str, accepts: Callable[[Any], bool]) -> Callable[[Any], Any]:
    def parse(value: Any) -> Any:
        if not accepts(value):
            raise ConfigError(f"must be {what}, not {value!r}")
        return value

    return parse


def _is_script(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(isinstance(line, str | Reply | None) for line in value)
    return callable(value)


_tokens = _only("a number of tokens", lambda v: v is None or (type(v) is int and v >= 1))

_PARSERS: dict[str, Callable[[Any], Any]] = {
    "mutations": _mutations,
    "extra_mutations": _mutations,
    "skip": _reasons,
    "allow": _causes,
    "mask": _patterns,
    "forbid": _patterns,
    "stable_across": _only("'processes' or 'turns'", lambda v: v in ("processes", "turns")),
    "restarts": _only("a whole number from 1", lambda v: type(v) is int and v >= 1),
    "clear_at_least": _tokens,
    "max_input_tokens": _tokens,
    "max_tokens": _tokens,
    "replies": _only("a list of strings and Reply objects, or a function", _is_script),
    "fake": _only("True or False", lambda v: isinstance(v, bool)),
    "timeout": _only("a number of seconds", lambda v: type(v) in (int, float) and 0 < v < 1e6),
    "writable": lambda paths: tuple(
        map(
            os.fspath,
            map(_only("a path", lambda v: isinstance(v, str | os.PathLike)), _many(paths)),
        )
    ),
    "allow_hosts": lambda hosts: tuple(
        map(_only("a host", lambda v: type(v) is str), _many(hosts))
    ),
}
