"""The query that travels backwards along a flow."""

from __future__ import annotations

import re
from typing import NamedTuple

from pytest_prefixguard.lint.taint import volatility

# A step of a path is an attribute, a key, an index such as "[0]", or one of these.
ANY = "[any]"  # under an unknown key
EACH = "[each]"  # what a loop yields: a list's items, a dict's keys
ORDER = "[order]"  # only the order in which a loop yields
SIZE = "[size]"
TEST = "[test]"  # only whether it is true
CALL = "()"
SYSTEM = "[system]"  # the system messages of a chat template
_OWN_STEPS = frozenset({ANY, EACH, ORDER, SIZE, TEST, CALL, SYSTEM})

# What the value is used as.
TEXT = "text"
TOOLS = "tools"  # tool definitions: of an object, only its name, description and schema count
NAMES = "names"  # which function, class, instance or module is it?
STRINGS = "strings"  # which string constants is it made of?
FOLDER = "folder"  # is it the working directory?

PRINTED = 1  # the whole object is turned into text
CLIPPED = 2  # only the head of its text is kept, as far as an ISO date goes
COVERED = 4  # a later breakpoint caches every block
KEYS_SORTED = 8
EXACT = 64  # only under the very key that is wanted, never under an unknown one
SHOWN = 32  # this very object is turned into text, close by
DEFINITION = 16  # part of a tool, whose functions give results rather than text

REACH = 3
BEYOND_REACH = -1


# Keys of a tool as a dict. Others, such as the function that runs it, are the program's own.
_HOLD_TOOLS = frozenset(
    "tools function function_declarations functionDeclarations toolSpec".split()
)
_DEFINE_TOOLS = frozenset("name description parameters input_schema inputSchema".split())


def cost_of(choices: int) -> int:
    """What it costs to follow that many callers, overrides or fields at once."""
    return (choices > 1) + (choices > 4) + (choices > 16)


def index_step(index: int) -> str:
    return f"[{index}]"


def is_index(step: str) -> bool:
    return step[:1] == "[" and step[-2:-1].isdigit()


def is_code(step: str) -> bool:
    """Whether a step is a name or one of ours. Any other key may be a prompt's text."""
    return step.isidentifier() or step in _OWN_STEPS or bool(re.fullmatch(r"\[-?\d+\]", step))


class Query(NamedTuple):
    role: str
    kinds: frozenset[str] = frozenset()
    path: tuple[str, ...] = ()
    flags: int = 0
    reach: int = 1  # how much farther the search may spread; see `spread`

    @property
    def head(self) -> str:
        return self.path[0] if self.path else ""

    @property
    def volatile(self) -> bool:
        """Whether sources are sought, rather than the value's identity."""
        return self.role in (TEXT, TOOLS)

    @property
    def is_worth_asking(self) -> bool:
        """Whether the query can find anything, and its path is within the bounds."""
        if self.volatile and not self.kinds:
            return False
        path = self.path
        if self.reach == BEYOND_REACH and self.depth:
            return False
        if len(path) < 3:
            return self.role != NAMES or len(path) < 2 or path[0] != ANY
        if self.role == NAMES or len(path) > 4:
            return False
        return self.depth <= 2 + self.volatile and path.count(ANY) < 2 and path.count(EACH) < 3

    @property
    def depth(self) -> int:
        return sum(step[0] not in "[(" for step in self.path)

    def spread(self, cost: int) -> Query | None:
        """Return this query for another function, with `cost` taken from its budget, `reach`.

        In a large program everything reaches everything by some long path, and such paths are
        seldom real. So a step costs more the more it widens the search. A small function or a
        single caller is free, so a plain chain is followed to its end.

        Once the budget is spent, whole strings are still searched for a few kinds of source. That
        is cheap, because only queries for parts of values multiply.
        """
        if self.role == NAMES:
            return self
        reach = self.reach - cost - (cost > 0 and len(self.path) > 1) - (len(self.path) > 3)
        flags = self.flags & ~SHOWN if cost or self.path else self.flags
        if reach >= 0:
            return Query(self.role, self.kinds, self.path, flags, reach)
        kinds = self.kinds & volatility.FAR_REACHING
        goes_on = kinds and self.role == TEXT and not self.path and not flags & DEFINITION
        return Query(TEXT, kinds, (), flags & ~PRINTED, BEYOND_REACH) if goes_on else None

    def tool_field(self, name: str) -> Query:
        """A field of a tool: text, or further tools, whose functions' results do not count."""
        return self.at((name,)) if name in _HOLD_TOOLS else self.text(name)

    def text(self, *path: str, kinds: frozenset[str] | None = None) -> Query:
        return Query(
            TEXT,
            self.kinds & kinds if kinds else self.kinds,
            path,
            self.flags & DEFINITION,
            self.reach,
        )

    def at(self, path: tuple[str, ...]) -> Query:
        return Query(self.role, self.kinds, path, self.flags, self.reach)

    def under(self, *steps: str) -> Query:
        """Return the query for the container that holds our value under `steps`."""
        return Query(self.role, self.kinds, steps + self.path, self.flags, self.reach)

    def rest(self) -> Query:
        return Query(self.role, self.kinds, self.path[1:], self.flags, self.reach)

    def without(self, kinds: frozenset[str] | set[str]) -> Query:
        return Query(self.role, self.kinds - kinds, self.path, self.flags, self.reach)

    def flagged(self, flags: int) -> Query:
        return Query(self.role, self.kinds, self.path, self.flags | flags, self.reach)

    def into(self, step: str) -> Query | None:
        """Return the query for the item under `step`, or None if that item cannot matter."""
        if not self.path:
            if self.role in (NAMES, FOLDER):
                return None
            if self.role == TOOLS and step.isidentifier() and step not in _HOLD_TOOLS:
                return self.text() if step in _DEFINE_TOOLS else None
            return Query(self.role, self.kinds, (), self.flags & ~(CLIPPED | SHOWN), self.reach)
        head = self.path[0]
        if head in (ORDER, SIZE, TEST, CALL, SYSTEM):
            return None
        if step == EACH:
            matches = head in (EACH, ANY) or is_index(head)
        elif head == EACH:
            matches = is_index(step)
        elif self.flags & EXACT:
            return self.rest()._replace(flags=self.flags & ~EXACT) if head == step else None
        else:
            matches = head in (step, ANY) or (step == ANY and self.path[1:2] != (CALL,))
        return self.rest() if matches else None

    def sequence(self) -> Query | None:
        """What this query asks of a loop that fills the value: its order, and its length."""
        if not self.volatile:
            return None
        if self.head == SIZE:
            return self
        if self.path not in ((), (ORDER,)):
            return None
        return self.text(ORDER, kinds=volatility.ORDERS | volatility.CONTENTS)

    def printed(self) -> Query | None:
        """Return the query for a value that is formatted into ours."""
        if self.role in (NAMES, FOLDER) or self.path not in ((), (EACH,), (ANY,)):
            return None
        if self.role == STRINGS:
            return Query(STRINGS, reach=self.reach)
        return Query(
            TEXT, self.kinds, (), PRINTED | SHOWN | self.flags & (CLIPPED | DEFINITION), self.reach
        )

    def tested(self) -> Query | None:
        """Return the query for a condition that chooses our value."""
        if not self.volatile or self.path not in ((), (TEST,)):
            return None
        return self.text(TEST, kinds=volatility.CONDITIONS)


IDENTITY = Query(NAMES)
