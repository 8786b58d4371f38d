"""How large a function or class is, for the limits of a search."""

import re
from keyword import iskeyword

from pytest_prefixguard.lint.syntax.outline import Scope, Statement
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.solver import Solver, fact

SMALL_FUNCTION = 20  # logical lines
LARGE_CLASS = 100

_MOSTLY_UNRELATED = 5  # lines for each one that matters
_VARIABLE = re.compile(r"(?<![\w.])[^\W\d]\w*+(?!\s*\()")


def cost_of_entering(solver: Solver, function: Scope, through: str = "") -> int:
    """For its result, or for what it adds to the parameter `through`.

    The cost grows with its length, unless nearly all of its lines are about something else.
    """
    cost = q.cost_of(function.size // SMALL_FUNCTION + 1)
    return 0 if cost and _is_mostly_unrelated(solver, function, through) else cost


@fact
def is_large_class(solver: Solver, cls: Scope) -> bool:
    """Whether a class is large.

    A method that is mostly about something other than the object counts as one line.
    """
    lines = 0
    for member in cls.body if cls.size > LARGE_CLASS else ():
        lines += 1
        if isinstance(member, Scope) and not _is_mostly_unrelated(solver, member, "self"):
            lines += member.size
        if lines > LARGE_CLASS:
            return True
    return False


@fact
def _is_mostly_unrelated(solver: Solver, function: Scope, through: str) -> bool:
    """Whether few statements are linked to the result by a variable that they share."""
    most = min(function.size // _MOSTLY_UNRELATED, SMALL_FUNCTION)
    words = ["return", "yield", *through.split()]
    related: set[Statement] = set()
    for word in words:
        for statement in function.mentions(word):
            if statement not in related:
                related.add(statement)
                if len(related) > most:
                    return False
                found = _VARIABLE.findall(statement.code)
                words += [each for each in found if each not in words and not iskeyword(each)]
    return True
