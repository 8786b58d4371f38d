"""What the analysis has looked at, so that after an edit only what saw it is done again.

Code that follows a flow reads the project through methods that leave a note here, or reads
within a statement that such a method gave it. `reuse/looks.py` takes each look again.
"""

from __future__ import annotations

from collections.abc import Hashable

Look = tuple[object, str, tuple[Hashable, ...]]  # a subject, one of its methods, and the arguments
Basis = int  # stands for one look, or for all that one answer rests on

_NOTHING = 0


class Ledger:
    def __init__(self) -> None:
        self.begin(_NOTHING)

    def begin(self, last: Basis) -> None:
        """Start afresh, with numbers that follow `last`."""
        self.last = last
        self.seen: list[Basis] = []  # by the answer under way
        self.looks: dict[Look, Basis] = {}
        self.parts: dict[Basis, list[Basis]] = {}  # each comes after all of its parts

    def note(self, subject: object, method: str, *arguments: Hashable) -> None:
        look = (subject, method, arguments)
        basis = self.looks.get(look)
        if basis is None:
            basis = self.looks[look] = self.last = self.last + 1
        self.seen.append(basis)

    def close(self, outer: list[Basis], *, apart: bool = False) -> Basis:
        """End the answer under way, and go on with the one that has seen `outer`.

        Unless it is to stand `apart`, an answer that rests on one thing takes that one's basis.
        """
        seen, self.seen = self.seen, outer
        if not apart and len(seen) < 2:
            return seen[0] if seen else _NOTHING
        self.last += 1
        self.parts[self.last] = [*{*seen}]
        return self.last
