"""What the analysis has looked at, so that after an edit only what saw it is done again.

Code that follows a flow reads the project through methods that leave a note here, or reads
within a statement that such a method gave it. `reuse/looks.py` takes each look again.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

Look = tuple[object, str, tuple[Hashable, ...]]  # a subject, one of its methods, and the arguments


class Basis:
    """One look, or all that one answer rests on."""

    __slots__ = ("parts", "searches")

    def __init__(self, parts: Sequence[Basis]) -> None:
        self.parts = parts
        self.searches = 0


class Ledger:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.seen: list[Basis] = []  # by the answer under way
        self._looks: dict[Look, Basis] = {}
        self._closed: list[Basis] = []
        self._nothing = Basis(())

    def note(self, subject: object, method: str, *arguments: Hashable) -> None:
        look = (subject, method, arguments)
        basis = self._looks.get(look)
        if basis is None:
            basis = self._looks[look] = Basis(())
        self.seen.append(basis)

    def close(self, outer: list[Basis]) -> Basis:
        """End the answer under way, and go on with the one that has seen `outer`."""
        seen, self.seen = self.seen, outer
        if len(seen) < 2:
            return seen[0] if seen else self._nothing
        basis = Basis(seen)
        self._closed.append(basis)
        return basis

    def reliance(self, searches: Iterable[tuple[int, Basis]]) -> dict[Look, int]:
        """For each look, the bits of the searches that rest on it."""
        for bit, basis in searches:
            basis.searches |= 1 << bit
        for basis in reversed(self._closed):  # each was closed after all of its parts
            bits = basis.searches
            for part in basis.parts:
                part.searches = part.searches | bits if part.searches else bits
        return {look: basis.searches for look, basis in self._looks.items() if basis.searches}
