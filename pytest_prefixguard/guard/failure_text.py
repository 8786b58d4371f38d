"""What a failed check says."""

import linecache
import re
import shlex
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pytest

from pytest_prefixguard.guard.errors import PrefixChanged, PrefixUnchecked
from pytest_prefixguard.mutations.catalog import BUILT_IN
from pytest_prefixguard.mutations.reads import Place
from pytest_prefixguard.prefix import Difference, Found, Prefix
from pytest_prefixguard.prefix.advice import ADVICE, ADVICE_FOR_CAUSE
from pytest_prefixguard.prefix.excerpt import LINE_WIDTH, both_sides, excerpt
from pytest_prefixguard.trials.comparing import shared_ends
from pytest_prefixguard.trials.parent.source_blame import rule_for
from pytest_prefixguard.trials.pytest_internals import key_of
from pytest_prefixguard.trials.results import Finding, Lapse, Origin, Verdict

_MARGIN = 10
_PROSE_WIDTH = 78
_MOST_ORIGINS = 4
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
        lapse = verdict.lapse
        if lapse and not any(finding.difference for finding in verdict.findings):
            return self._lapse(lapse, verdict)
        if not verdict.findings:
            return PrefixUnchecked(verdict.problem)
        findings = sorted(verdict.findings, key=lambda finding: finding.difference is None)
        first, passed = findings[0], tried - sum(f.mutation != "inputs" for f in findings)
        others = f" (the other {passed} passed)" if passed > 1 else ""
        rows: list[_Row] = [
            ("mutation", [", ".join(f.mutation for f in verdict.findings) + others])
        ]
        # Early, since reports such as JUnit's keep only a message's first lines.
        if first.mutation != "inputs" or first.origins:
            rows.append(("origin", self._origins(findings)))
        if lapse and first.difference and lapse.fault.cause == first.difference.cause:
            rows.append(("turn", [_where(lapse)]))
        rows += _example(verdict) + _blocks(findings)
        rows += [("raised", [f"under {f.mutation}: {f.error}"]) for f in findings if f.error]
        if first.difference is None:
            advice = "let it cope with this, or leave the mutation out with skip= and a reason"
            headline = f"the prefix could not be built under {first.mutation}: {first.error}"
            return PrefixUnchecked(self._text(headline, [*rows, ("fix", _wrapped(advice))]))
        difference = first.difference
        rows.append(("lost", _wrapped(_loss(difference))))
        rows += [("fix", _wrapped(fix)) for fix in dict.fromkeys(map(_fix, findings)) if fix]
        headline = f"{difference.block} changes {first.when} ({difference.cause})"
        return PrefixChanged(self._text(headline, rows))

    def _lapse(self, lapse: Lapse, verdict: Verdict) -> PrefixChanged:
        fault, difference = lapse.fault, lapse.fault.difference
        advice = fault.advice
        if lapse.mutation in BUILT_IN and fault.cause in ("system-changed", "tools-changed"):
            advice = BUILT_IN[lapse.mutation].advice
        finding = Finding(lapse.mutation, "", advice, difference, origins=lapse.origins)
        rows: list[_Row] = [("turn", [_where(lapse)])]
        rows += [("mutation", [lapse.mutation])] if lapse.mutation else []
        rows += [("origin", self._origins([finding]))] if lapse.origins else []
        rows += _example(verdict) + _blocks([finding])
        if difference:
            headline = f"{difference.block} changes at {lapse.where} ({fault.cause}: {advice})"
            rows += [("edit", _wrapped(fault.detail))] if fault.detail else []
            rows.append(("lost", _wrapped(_loss(difference))))
        else:
            headline = f"at {lapse.where}, {fault.detail} ({fault.cause}: {advice})"
            lost = f"about {fault.tokens_lost:,} tokens (estimated) are not cached"
            rows += [("lost", [lost])] if fault.tokens_lost else []
        return PrefixChanged(self._text(headline, [*rows, ("fix", _wrapped(_fix(finding)))]))

    def forbidden(self, number: int, found: Found) -> PrefixChanged:
        """The text may be a key, so only its place and its length are told."""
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
        lines = [
            f"{heading if number == 0 else '':{_MARGIN}}{line}"
            for heading, content in [*rows, ("rerun", [f"pytest {shlex.quote(test)}"])]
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
        return lines or ["unknown; `prefixguard lint` may find it in the source"]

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
        if found := finding.difference:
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
                lines.append(f"  - {old}")
            label = f"  ({', '.join(names)})" if len(findings) > 1 else ""
            lines += [f"  + {new}", f"    {_carets(old, new)}{label}"]
            before = old
        rows.append(("block", lines))
    return rows


def _carets(old: str, new: str) -> str:
    start, tail = shared_ends(old, new)
    return " " * start + "^" * max(1, len(new) - start - tail)


def _loss(difference: Difference) -> str:
    lost, total = difference.tokens_lost, difference.tokens_total
    return (
        f"about {lost:,} of {total:,} prefix tokens ({lost / max(total, 1):.0%}, estimated): "
        f"{difference.block} and all that follows it, the history included"
    )


def _fix(finding: Finding) -> str:
    if finding.error and not finding.difference:
        return ""
    if finding.advice not in ADVICE:
        return ADVICE_FOR_CAUSE[finding.difference.cause] if finding.difference else ""
    rule = rule_for(finding)
    return ADVICE[finding.advice] + (f" (prefixguard explain {rule})" if rule else "")


def _where(lapse: Lapse) -> str:
    later = f", and {lapse.others} later request{'s' * (lapse.others > 1)}" if lapse.others else ""
    return lapse.where + later


def _example(verdict: Verdict) -> list[_Row]:
    return [("example", [excerpt(line) for line in verdict.example])] if verdict.example else []


def _wrapped(prose: str) -> list[str]:
    return textwrap.wrap(prose, _PROSE_WIDTH, break_on_hyphens=False)
