"""The options of a check, and how each layer of them is validated and laid over the last."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pytest_prefixguard.capture.fake_provider import Script
from pytest_prefixguard.config import ConfigError, unknown
from pytest_prefixguard.mutations.catalog import BUILT_IN, DEFAULTS
from pytest_prefixguard.mutations.custom import custom_mutation
from pytest_prefixguard.mutations.mutation import Mutation
from pytest_prefixguard.option_table import OPTIONS, Kind
from pytest_prefixguard.prefix.cause import BREAKS
from pytest_prefixguard.providers import Reply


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
    grow_to: int = 150_000
    max_lost_tokens: int | None = None
    max_input_tokens: int | None = None
    max_tokens: int | None = None
    replies: Script = ()
    fake: bool = False
    is_survey: bool = False
    """Set if the test is guarded only by `--prefixguard-all`. Users cannot give it."""
    timeout: float = 60
    allow_hosts: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()

    @property
    def active(self) -> list[Mutation]:
        chosen = dict.fromkeys((*self.mutations, *self.extra_mutations))
        return [mutation for mutation in chosen if mutation.name not in self.skip]

    @property
    def for_renders(self) -> list[Mutation]:
        return [mutation for mutation in self.active if not mutation.only_conversations]

    def uses(self, name: str) -> bool:
        return BUILT_IN[name] in self.active

    def updated(self, given: Mapping[str, Any], known: frozenset[str]) -> "Options":
        """Return the options with one more layer applied.

        Lists of patterns, extra mutations and reasons add up; the rest is replaced.
        """
        changes: dict[str, Any] = {}
        for key, value in given.items():
            if key not in known:
                raise ConfigError(unknown("option", key, known))
            try:
                changes[key] = _PARSERS[OPTIONS[key].kind](value)
            except ConfigError as error:
                raise ConfigError(f"{key}: {error}") from None
            if OPTIONS[key].adds_up:
                old, new = getattr(self, key), changes[key]
                changes[key] = old | new if isinstance(old, dict) else old + new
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
        if cause not in BREAKS:
            raise ConfigError(unknown("cause", cause, BREAKS))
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


def _each(what: str, kind: Any) -> Callable[[Any], tuple[str, ...]]:
    parse = _only(what, lambda value: isinstance(value, kind))
    return lambda values: tuple(os.fspath(parse(value)) for value in _many(values))


_PARSERS: dict[Kind, Callable[[Any], Any]] = {
    "mutations": _mutations,
    "mutation reasons": _reasons,
    "cause reasons": _causes,
    "patterns": _patterns,
    "paths": _each("a path", str | os.PathLike),
    "hosts": _each("a host", str),
    "count": _only("a whole number from 1", lambda v: type(v) is int and v >= 1),
    "tokens": _only("a number of tokens", lambda v: v is None or (type(v) is int and v >= 1)),
    "seconds": _only("a number of seconds", lambda v: type(v) in (int, float) and 0 < v < 1e6),
    "scope": _only("'processes' or 'turns'", lambda v: v in ("processes", "turns")),
    "script": _only("a list of strings and Reply objects, or a function", _is_script),
    "switch": _only("True or False", lambda v: isinstance(v, bool)),
}
