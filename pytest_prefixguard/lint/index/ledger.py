"""What the analysis has looked at, so that after an edit only what saw it is done again.

Code that follows a flow reads the project through methods that leave a note here, or reads
within a statement that such a method gave it. `reuse/looks.py` takes each look again.
"""

Look = tuple[object, str, tuple[str, ...]]  # a subject, one of its methods, and the arguments


class Ledger:
    """Each look is one bit, so all that an answer rests on is one integer."""

    def __init__(self) -> None:
        self.bits: dict[Look, int] = {}
        self.seen = 0

    def note(self, subject: object, method: str, *arguments: str) -> None:
        look = (subject, method, arguments)
        bit = self.bits.get(look)
        if bit is None:
            bit = self.bits[look] = 1 << len(self.bits)
        self.seen |= bit

    def clear(self) -> None:
        self.bits, self.seen = {}, 0
