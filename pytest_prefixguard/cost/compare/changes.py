"""Pair the prefixes of two reports, and price each difference."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product, takewhile
from typing import NamedTuple

from pytest_prefixguard.cost.compare.reports import Check, Fingerprint
from pytest_prefixguard.cost.prices import Billing, Price, Prices
from pytest_prefixguard.providers import Usage
from pytest_prefixguard.providers.cache_rules import rules_for

Pair = tuple[Fingerprint | None, Fingerprint | None]


@dataclass
class Change:
    old: Fingerprint | None
    new: Fingerprint | None
    tests: list[str]
    """Several tests may guard one prefix, which is paid for once."""
    rewritten: int
    """The tokens that the cache does not hold yet."""


class Comparison(NamedTuple):
    changes: list[Change]
    unchanged: int
    unchecked: list[str]
    """Tests for which one of the reports has no prefix."""
    failing: list[str]


def compare(base: Sequence[Check], head: Sequence[Check]) -> Comparison:
    in_detail = all(check.every is not None for check in (*base, *head))
    before, after = _by_test(base, in_detail), _by_test(head, in_detail)
    were, are = ({each for own in side.values() for each in own} for side in (before, after))
    cached = {each.digest for each in were if is_cached(each)}
    unchecked = _without_a_prefix(base) | _without_a_prefix(head)
    tests: dict[Pair, list[str]] = defaultdict(list)
    for test in sorted({*before, *after}):
        for old, new in _pairs(before.get(test, []), after.get(test, [])):
            # A renamed test changes no prefix, and one that was not checked removes none.
            if (old and new) or not (old in are or new in were or test in unchecked):
                tests[old, new].append(test)
    replaced = {each for pair in tests if all(pair) for each in pair}
    changes = []
    for (old, new), own in tests.items():
        if (old and new) or (old or new) not in replaced:
            is_written = new and is_cached(new) and new.digest not in cached
            changes.append(Change(old, new, own, _rewritten(old, new) if new and is_written else 0))
            cached.update([new.digest] if new and is_written else [])
    failing = sorted({check.test for check in head if check.outcome == "changed"})
    return Comparison(changes, len(were & are), sorted(unchecked), failing)


def _by_test(checks: Sequence[Check], in_detail: bool) -> dict[str, list[Fingerprint]]:
    found: dict[str, list[Fingerprint]] = defaultdict(list)
    for check in checks:
        found[check.test] += (check.every or []) if in_detail else check.first
    return {test: list(dict.fromkeys(own)) for test, own in found.items()}


def _without_a_prefix(checks: Sequence[Check]) -> set[str]:
    return {check.test for check in checks if check.outcome == "unchecked" and not check.first}


def _pairs(before: list[Fingerprint], after: list[Fingerprint]) -> Iterator[Pair]:
    """Pair the prefixes that differ within one test, the most alike first."""
    olds = [each for each in before if each not in after]
    news = [each for each in after if each not in before]
    for old, new in sorted(product(olds, news), key=_distance):
        if old in olds and new in news:
            olds.remove(old)
            news.remove(new)
            yield old, new
    yield from ((old, None) for old in olds)
    yield from ((None, new) for new in news)


def _distance(pair: tuple[Fingerprint, Fingerprint]) -> tuple[int, int]:
    old, new = pair
    known = {block.digest for block in old.blocks}
    common = sum(block.tokens for block in new.blocks if block.digest in known)
    return -common, abs(old.tokens - new.tokens)


def _rewritten(old: Fingerprint | None, new: Fingerprint) -> int:
    """Count the tokens behind the last cache entry that the new prefix can still read."""
    if old is None or not is_cached(old):
        return new.tokens
    pairs = zip(old.blocks, new.blocks, strict=False)
    kept = total = 0
    for block, _ in takewhile(lambda pair: pair[0].digest == pair[1].digest, pairs):
        total += block.tokens
        if block.has_breakpoint or not new.needs_breakpoint:
            kept = total
    return new.tokens - kept * (kept >= rules_for("", new.model).minimum_tokens)


def is_cached(prefix: Fingerprint) -> bool:
    minimum = rules_for("", prefix.model).minimum_tokens
    return prefix.tokens >= minimum and not prefix.lacks_breakpoint


class Costs:
    """Dollars, or None for a model that has no price."""

    def __init__(self, prices: Prices, default_model: str) -> None:
        self._prices, self._default_model = prices, default_model

    def once(self, change: Change) -> float | None:
        """The extra cost of writing what would otherwise have been read."""
        new, tokens = change.new, change.rewritten
        if new is None or not tokens:
            return 0
        usage = Usage(new.tokens, written=tokens, written_1h=tokens * (new.lifetime == "1h"))
        price = self._price(new)
        return price and price.of_miss(tokens, usage)

    def per_request(self, change: Change) -> float | None:
        old, new = self._sending(change.old), self._sending(change.new)
        return None if old is None or new is None else new - old

    def _sending(self, prefix: Fingerprint | None) -> float | None:
        if prefix is None:
            return 0
        price = self._price(prefix)
        return price and price.of_input(Usage(prefix.tokens, prefix.tokens * is_cached(prefix)))

    def _price(self, prefix: Fingerprint) -> Price | None:
        model = prefix.model or self._default_model
        return self._prices.of_request(
            model, Usage(prefix.tokens), None, Billing(context=prefix.tiers)
        )
