"""Sources, sinks and sanitizers as data: ours in the TOML files here, the user's in settings."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import translate
from functools import cache
from typing import NamedTuple

from pytest_prefixguard.lint.models.overrides import SINK_SPELLING, Overrides, load

_CONTAINER_METHODS = {name for kind in (str, list, dict, set) for name in dir(kind)}
_SPREAD_ENDINGS = {"create", "stream", "parse", "converse", "completion", "acompletion"}
_EVERYDAY_METHODS = {"read", "write", "close", "run", "create", "invoke", "send", "json", "execute"}

Names = Mapping[str, Sequence[str]]


def _by_ending(table: Mapping[str, Iterable[str]]) -> Callable[[str], frozenset[str]]:
    """Look up the keys that have a pattern for the end of a dotted name."""
    exact: dict[str, set[str]] = {}
    loose: dict[str, list[str]] = {}
    for key, patterns in table.items():
        for pattern in patterns:
            if "*" in pattern:
                loose.setdefault(key, []).append(re.escape(pattern).replace(r"\*", r"[^.]*"))
            else:
                exact.setdefault(pattern, set()).add(key)
    searches = {key: re.compile(rf"(?:^|\.)(?:{'|'.join(loose[key])})$").search for key in loose}

    @cache
    def keys_for(name: str) -> frozenset[str]:
        parts = name.split(".")
        keys = {key for at in range(len(parts)) for key in exact.get(".".join(parts[at:]), ())}
        return frozenset(keys | {key for key, search in searches.items() if search(name)})

    return keys_for


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)) or "(?!)", re.IGNORECASE)


def _merged(
    ours: Mapping[str, list[str]], theirs: Mapping[str, Sequence[str]]
) -> dict[str, list[str]]:
    return {key: [*ours.get(key, ()), *theirs.get(key, ())] for key in {*ours, *theirs}}


class CallSink(NamedTuple):
    kind: str  # a key of [calls] in sinks.toml
    callee: str
    keywords: frozenset[str]
    positions: frozenset[int]
    package: str | None

    @property
    def ending(self) -> str:
        return self.callee.rpartition(".")[2]

    @property
    def mark(self) -> str:
        """Text that every call of this callee has."""
        parts = [part for part in f"{self.callee}(".replace("Agent(", "Agent*").split("*") if part]
        return max(parts, key=len)

    @property
    def by_position(self) -> bool:
        """Whether a call may hold this sink without spelling its keyword."""
        return bool(self.positions) or self.ending in _SPREAD_ENDINGS


def _call_sink(kind: str, spelling: str) -> CallSink:
    match = SINK_SPELLING.fullmatch(spelling)
    assert match
    arguments = re.findall(r"\w+", match["arguments"])
    positions = frozenset(int(argument) for argument in arguments if argument.isdecimal())
    keywords = frozenset(argument for argument in arguments if not argument.isdecimal())
    return CallSink(kind, match["callee"], keywords, positions, match["package"])


class Models:
    def __init__(
        self, own_sources: Names, own_sanitizers: Names, own_sinks: Sequence[str], own: Overrides
    ) -> None:
        """The user's own sources and sanitizers are given by kind of source."""
        sources, sinks, library = (
            own.get("sources") or load("sources"),
            own.get("sinks") or load("sinks"),
            own.get("library") or load("library"),
        )

        self._calls = _merged(sources["calls"], own_sources)
        self.sources = _by_ending(self._calls)
        self.own_sources = _by_ending(own_sources)
        self.is_state = cache(_any_of(sources["state"]["names"]).match)
        self.reads_state = _by_ending({"state": sources["state"]["reads"]})
        self.is_memory_file = cache(_any_of(sources["state"]["files"]).match)
        self.looks_up = _by_ending({"turn": sources["turn"]["lookups"]})
        self.is_question = cache(_any_of(sources["turn"]["names"]).match)
        self.sanitizers = _by_ending(own_sanitizers)
        attributes = _merged(sources["attributes"], own_sources)
        self.attributes = _by_ending(attributes)
        self.attribute_names = {n.rpartition(".")[2] for ns in attributes.values() for n in ns}
        self._cwd = _by_ending(sources["working_directory"])

        self._functions = _by_ending(library["functions"])
        self.methods: dict[str, str] = {
            name: kind for kind, names in library["methods"].items() for name in names
        }
        self.common_methods = _CONTAINER_METHODS | _EVERYDAY_METHODS | set(self.methods)
        named = {name: re.compile(text).search for name, text in library["conventions"].items()}
        self.tells_status = named["status"]
        self.holds_graph_state = named["graph_state"]
        self.is_system_key = named["system_key"]
        self.is_template = named["template"]
        self.is_system_template = named["system_template"]
        self.invokers: dict[str, int] = library["invokers"]
        self.invoker_before = rf"({'|'.join(self.invokers)})\([^()]*$"

        spellings = _merged(sinks["calls"], {"prompt": own_sinks})
        self.call_sinks = [_call_sink(k, s) for k in sorted(spellings) for s in spellings[k]]
        self._callees = _by_ending({sink.callee: [sink.callee] for sink in self.call_sinks})
        self._sinks_by_callee: dict[str, list[CallSink]] = {}
        names = sinks["names"]
        self._names = {kind: _any_of(names[kind]) for kind in ("prompt", "tools", "history", "key")}
        self.sink_names: list[str] = [name for kind in self._names for name in names[kind]]
        self.only_measures = cache(_any_of(names["measures"]).match)
        self.is_report = cache(_any_of(names["reports"]).match)
        self.saves = _by_ending({"saver": names["savers"]})
        self.is_side_request = cache(_any_of(names["side_requests"]).match)
        self.is_one_off_request = cache(_any_of(names["one_off_requests"]).match)
        self.is_history = cache(_any_of(names["histories"]).match)
        self.history_names: list[str] = names["histories"]
        self.not_history = cache(_any_of(names["not_histories"]).match)
        self.not_builder = _any_of(names["not_builders"])
        self.body_name = _any_of(names["bodies"])
        self.builder_decorators = dict.fromkeys(names["decorators"], "prompt")
        self.builder_decorators |= dict.fromkeys(names["tool_decorators"], "tools")
        self.takes_request = _by_ending({"request": names["spread"]})
        self.tool_fields: list[str] = names["tool_fields"]
        self._turns = _by_ending({"turn": names["turns"]})

    def source_words(self, kind: str) -> list[str]:
        """The last names of the calls that are sources of this kind."""
        return sorted({name.rpartition(".")[2] for name in self._calls.get(kind, ())})

    def function_kind(self, name: str) -> str | None:
        return min(self._functions(name), default=None)

    def kind_of_name(self, name: str) -> str:
        """What a function returns, or an attribute or key holds, by its name alone."""
        if self.not_builder.match(name.lstrip("_")) and not self._names["key"].match(name):
            return ""
        return next((kind for kind, pattern in self._names.items() if pattern.match(name)), "")

    def is_cwd(self, name: str) -> bool:
        return bool(self._cwd(name.lstrip("_")))

    def is_turn(self, callee: str) -> bool:
        return bool(self._turns(callee))

    def sinks_of(self, callee: str) -> list[CallSink]:
        if callee not in self._sinks_by_callee:
            matching = self._callees(callee)
            self._sinks_by_callee[callee] = [s for s in self.call_sinks if s.callee in matching]
        return self._sinks_by_callee[callee]
