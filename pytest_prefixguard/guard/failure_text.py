"""What a failed check says."""

import linecache
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import orjson
import pytest

from pytest_prefixguard import terms
from pytest_prefixguard.cache.miss import Miss
from pytest_prefixguard.guard.errors import PrefixChanged, PrefixUnchecked
from pytest_prefixguard.guard.pricing import cost_of_loss, dollars, loss_of
from pytest_prefixguard.mutations.reads import Place
from pytest_prefixguard.prefix import Difference, Found, Prefix
from pytest_prefixguard.prefix.advice import ADVICE, WHAT_PASSES
from pytest_prefixguard.prefix.cause import HEAD_CAUSES, Cause
from pytest_prefixguard.prefix.excerpt import LINE_WIDTH, both_sides, excerpt
from pytest_prefixguard.prefix.mended_code import MENDED_CODE
from pytest_prefixguard.providers import Request
from pytest_prefixguard.providers.contents import messages_of, tools_of
from pytest_prefixguard.providers.responses import uncompressed
from pytest_prefixguard.system.processes import quoted
from pytest_prefixguard.trials.check import CHILD
from pytest_prefixguard.trials.comparing import shared_ends
from pytest_prefixguard.trials.pytest_internals import key_of
from pytest_prefixguard.trials.results import Finding, Origin, RunPosition, Verdict

_MARGIN = 10
_PROSE_WIDTH = 78
_MOST_ORIGINS = 4
_NOTHING = "(nothing)"
_KINDS = {
    "added": "is new",
    "removed": "is gone",
    "reordered": "has changed places",
    "key-order": "has its keys in another order",
    "boundary": "is split differently between messages",
}
_Row = tuple[str, list[str]]


class FailureText:
    def __init__(self, item: pytest.Item, forbidden: Sequence[re.Pattern[str]]) -> None:
        self._item = item
        self._forbidden = forbidden

    def failure(self, verdict: Verdict, tried: int) -> AssertionError:
        if not (ranked := verdict.by_cost):
            return PrefixUnchecked(verdict.problem)
        first = ranked[0]
        shown = [first] if first.position else [each for each in ranked if not each.position]
        rows = self._context(verdict, shown, tried) + _example(verdict) + _blocks(shown)
        rows += [("raised", [f"under {f.mutation}: {f.error}"]) for f in shown if f.error]
        if (miss := first.miss) is None:
            skip = terms.option("skip")
            advice = f"let it cope with this, or leave the mutation out with {skip} and a reason"
            headline = f"the prefix could not be built under {first.mutation}: {first.error}"
            return PrefixUnchecked(self._text(headline, [*rows, ("fix", _wrapped(advice))]))
        why = miss.detail or _tools_that_come_or_go(miss)
        rows += [("why", _wrapped(why))] if why not in _headline(first) else []
        rows += [("lost", _wrapped(self._loss(miss)))] if miss.tokens_lost else []
        for advice in dict.fromkeys(each.miss.advice for each in shown if each.miss):
            rows += [("fix", _fix(advice)), ("more", [f"prefixguard explain {advice}"])]
        others = [f for f in ranked if f not in shown and f.miss and f.miss.cause != miss.cause]
        rows += [("also", [_headline(other)]) for other in others[:_MOST_ORIGINS]]
        error = PrefixChanged(self._text(_headline(first), rows))
        error.requests = tuple(map(_body_of, miss.requests))
        return error

    def _context(self, verdict: Verdict, shown: list[Finding], tried: int) -> list[_Row]:
        """Return the rows for the mutation, the origin and the turn.

        These come early, since reports such as JUnit's keep only a message's first lines.
        """
        first, own = shown[0], verdict.in_run
        names = (
            [each.mutation for each in verdict.findings] if not first.position else [first.mutation]
        )
        passed = 0 if first.position else tried - sum(name != "inputs" for name in names)
        others = f" (the other {passed} passed)" if passed > 1 and not verdict.stopped_early else ""
        rows: list[_Row] = [("mutation", [", ".join(names) + others])] if any(names) else []
        rows.append(("origin", self._origins(shown)))
        if own and own.position and own.miss and first.miss and own.miss.cause == first.miss.cause:
            where = _where(own.position)
            rows += [("turn", [where])] if where not in _headline(first) else []
        return rows

    def _loss(self, miss: Miss) -> str:
        lost, total = miss.tokens_lost, max(miss.tokens_repeated, miss.tokens_lost)
        config = self._item.config
        folder = config.invocation_params.dir  # the test may have left it
        cost = None if CHILD in config.stash else cost_of_loss(loss_of(miss), folder)
        usd = "" if cost is None else f", or {dollars(cost)}"
        when = "after each pause" if miss.advice == "marker-lifetime" else "each time"
        is_head = miss.cause in HEAD_CAUSES and not messages_of(miss.requests[-1])[1:]
        share = f"{lost:,} of {total:,} repeated tokens ({lost / total:.0%}, estimated)"
        return f"about {share}{usd}, {when}" + ", and all the history behind them" * is_head

    def forbidden(self, number: int, found: Found) -> PrefixChanged:
        """Report forbidden text. It may be a key, so only its place and its length are shown."""
        column = found.line_text.find(found.matched.partition("\n")[0]) + 1
        where = f"{found.block}, line {found.line}, column {column}"
        which = f"pattern {number} of {len(self._forbidden)}"  # a pattern may be the key itself
        headline = f"{found.block} contains forbidden text ({len(found.matched)} characters)"
        return PrefixChanged(self._text(headline, [("forbid", [which]), ("block", [where])]))

    def too_large(self, prefix: Prefix, budget: int) -> PrefixChanged:
        largest = sorted(prefix.blocks, key=lambda block: -block.tokens)[:_MOST_ORIGINS]
        rows = [f"{excerpt(block.label)}: {block.tokens:,}" for block in largest if block.tokens]
        headline = f"the prefix has about {prefix.tokens:,} tokens, and max_tokens is {budget:,}"
        return PrefixChanged(self._text(headline, [("largest", rows)]))

    def _text(self, headline: str, rows: list[_Row]) -> str:
        key = key_of(self._item)
        test = "::".join([self._path(key.path), *key.function.split("::")[:-1], key.name])
        rerun = [] if terms.IS_COMMAND else [f"pytest {quoted(test)}"]
        lines = [
            f"{heading if number == 0 else '':{_MARGIN}}{line}"
            for heading, content in [*rows, ("rerun", rerun)]
            for number, line in enumerate(content)
        ]
        text = "\n".join([headline, "", *lines])
        for pattern in self._forbidden:
            text = pattern.sub(lambda match: "<forbidden>" * bool(match[0]), text)
        return text

    def _origins(self, findings: Iterable[Finding]) -> list[str]:
        origins: dict[Place, Origin] = {}
        for origin in (origin for finding in findings for origin in finding.origins):
            origins.setdefault(origin.read.stack[0], origin)
        shown = list(origins.values())[:_MOST_ORIGINS]
        lines = [line for origin in shown for line in self._origin(origin)]
        test = f"{self._path(str(self._item.path))}:{(self._item.location[1] or 0) + 1}"
        return lines or ["not known" if terms.IS_COMMAND else test]

    def _origin(self, origin: Origin) -> Iterator[str]:
        place, *callers = origin.read.stack
        code = linecache.getline(place.path, place.line).strip()[:LINE_WIDTH]
        yield f"{self._place(place)}{' (probable)' if origin.probable else ''}: {code}"
        if origin.read.library:
            yield f"  through {self._place(origin.read.library)}"
        if callers and not callers[0].function.startswith(("test", "<lambda>")):
            yield f"  called from {self._place(callers[0])}"

    def _place(self, place: Place) -> str:
        return f"{self._path(place.path)}:{place.line} in {place.function}"

    def _path(self, name: str) -> str:
        path, here = Path(name), self._item.config.invocation_params.dir
        if "site-packages" in path.parts:
            path = Path(*path.parts[path.parts.index("site-packages") + 1 :])
        elif path.is_relative_to(here):
            path = path.relative_to(here)
        return path.as_posix()


def _blocks(findings: list[Finding]) -> list[_Row]:
    """One row for each place that differs, with what each mutation makes of it."""
    places: dict[tuple[str, int, str | None], dict[str, tuple[Difference, list[str]]]] = {}
    for finding in findings:
        # Requests for different values may differ behind the breakpoint that they lack.
        lacks_breakpoint = finding.miss and finding.miss.advice in ("no-marker", "marker-on-shared")
        if (found := finding.difference) and not lacks_breakpoint:
            versions = places.setdefault((found.block, found.line, found.json_path), {})
            versions.setdefault(found.after, (found, []))[1].append(finding.mutation)
    rows = []
    for versions in places.values():
        first = next(iter(versions.values()))[0]
        where = [first.block, first.json_path, f"line {first.line}", f"byte offset {first.offset}"]
        lines = [
            ", ".join(filter(None, where))
            + (f": it {_KINDS[first.kind]}" if first.kind in _KINDS else "")
        ]
        before = None
        for found, names in versions.values():
            old, new = both_sides(found)
            if old != before:
                lines.append(f"  - {old or _NOTHING}")
            label = f"  ({', '.join(names)})" if len(findings) > 1 else ""
            marks = [f"  + {new}", f"    {_carets(found)}{label}"]
            lines += marks if new else [f"  + {_NOTHING}{label}"]
            before = old
        rows.append(("block", lines))
    return rows


def _carets(found: Difference) -> str:
    """Underline the changed characters.

    The end of the change is taken from the whole lines, since an excerpt may cut them off.
    """
    start, _ = shared_ends(*both_sides(found))
    end = len(found.after) - shared_ends(found.before, found.after)[1]
    _, up_to_end = both_sides(replace(found, after=found.after[:end]))
    return " " * start + "^" * max(1, len(up_to_end) - start)


def _tools_that_come_or_go(miss: Miss) -> str:
    """List the tools that were added or removed.

    Where a tool is missing, the block row shows only the one that has taken its place.
    """
    if miss.cause != Cause.TOOLS_CHANGED or len(miss.requests) < 2:
        return ""
    old, new = (set(tools_of(request)) for request in miss.requests)
    changes = {"no longer offered": old - new, "newly offered": new - old}
    return "; ".join(
        f"{what}: {excerpt(', '.join(sorted(names)))}" for what, names in changes.items() if names
    )


def _headline(finding: Finding) -> str:
    miss = finding.miss
    assert miss
    cause = f"{miss.cause}: {miss.advice}" if finding.position else miss.cause
    if miss.difference and miss.cause != Cause.NOT_SHARED:
        block = miss.difference.block
        subject = "the presence of images" if block == "images" else block
        return f"{subject} changes {finding.when} ({cause})"
    return f"{finding.when}, {miss.detail} ({cause})"


def _fix(advice: str) -> list[str]:
    prose = _wrapped(ADVICE[advice])
    code = [f"    {line}" for line in MENDED_CODE.get(advice, ())]
    return prose + code + _wrapped(WHAT_PASSES.get(advice, ""))


def _body_of(request: Request) -> object:
    if isinstance(request.body, bytes):
        return orjson.loads(uncompressed(request.body))
    return request.body


def _where(position: RunPosition) -> str:
    later = f", and {position.others} later request{'s' * (position.others > 1)}"
    return position.where + later * bool(position.others)


def _example(verdict: Verdict) -> list[_Row]:
    return [("example", [excerpt(line) for line in verdict.example])] if verdict.example else []


def _wrapped(prose: str) -> list[str]:
    return textwrap.wrap(prose, _PROSE_WIDTH, break_on_hyphens=False)
