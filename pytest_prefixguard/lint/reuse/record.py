"""What the work of earlier runs rests on, and how much of it an edit leaves standing."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from pytest_prefixguard.lint.findings import Place
from pytest_prefixguard.lint.index.ledger import Basis, Ledger
from pytest_prefixguard.lint.reuse.looks import EVERYWHERE, Looks, Sight


class Record:
    def __init__(self, ledger: Ledger, looks: Looks, stored: Mapping[str, Any]) -> None:
        self.stale: set[Basis] = set()
        self._ledger, self._looks = ledger, looks
        self._sights: dict[str, list[Sight]] = stored.get("sights", {})
        self._parts: dict[Basis, list[Basis]] = dict(zip(*stored.get("parts", ()), strict=True))
        self._lines: dict[str, dict[str, int]] = stored.get("lines", {})  # of pieces, by file
        self._shifts: dict[str, list[tuple[int, int]]] = {}  # their old and new lines
        ledger.begin(stored.get("last", 0))

    def follow(self, edited: Collection[str], confirm: Callable[[Basis], Basis | None]) -> None:
        """Find what is stale. It ends at each question that `confirm` finds answered as before."""
        stale = self.stale
        stale.update(self._looks.changed(EVERYWHERE, self._sights.get(EVERYWHERE, ())))
        for path in self._sights.keys() & edited:
            stale.update(self._changed_in(path))
        doubted = []
        for basis, parts in self._parts.items() if stale else ():
            if not stale.isdisjoint(parts):
                stale.add(basis)
                doubted.append(basis)
        for basis in doubted:
            parts = self._parts.pop(basis)
            if not stale.isdisjoint(parts):
                if (renewed := confirm(basis)) is None:
                    continue
                parts = [renewed]
            stale.remove(basis)
            self._ledger.parts[basis] = parts

    def _changed_in(self, path: str) -> Iterable[Basis]:
        before, now, sights = self._lines[path], self._looks.lines(path), self._sights[path]
        kept = sorted((at, now[name]) for name, at in before.items() if name in now)
        self._lines[path] = {name: now[name] for name in before if name in now}
        self._shifts[path] = [(0, 0), *kept]
        if [new for _, new in kept] != sorted(new for _, new in kept):
            # Order decides what reaches what, and no single look shows it.
            return [sight[0] for sight in sights]
        return self._looks.changed(path, sights)

    def moved(self, place: Place) -> Place:
        if starts := self._shifts.get(place.path):
            old, new = starts[bisect_right(starts, place.line, key=lambda pair: pair[0]) - 1]
            return place._replace(line=place.line + new - old)
        return place

    def beneath(self, bases: Iterable[Basis]) -> set[Basis]:
        """These, and all that they rest on."""
        needed = set(bases)
        for parts in (self._ledger.parts, self._parts):
            for basis in reversed(parts):
                if basis in needed:
                    needed.update(parts[basis])
        return needed

    def to_json(self, needed: Collection[Basis]) -> dict[str, Any]:
        ledger = self._ledger
        parts = self._parts | ledger.parts
        bases = [basis for basis in parts if basis in needed]
        sights = self._looks.taken({look: b for look, b in ledger.looks.items() if b in needed})
        for path, earlier in self._sights.items():
            if kept := [sight for sight in earlier if sight[0] in needed]:
                sights.setdefault(path, []).extend(kept)
        named = self._looks.pieces.lines
        return {
            "last": ledger.last,
            "sights": sights,
            "parts": [bases, [*map(parts.__getitem__, bases)]],
            "lines": {path: self._lines.get(path, {}) | named.get(path, {}) for path in sights},
        }
