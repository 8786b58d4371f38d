"""The variables and attributes that a line of code names."""

import dis
from collections import defaultdict
from functools import cache
from types import CodeType
from typing import NamedTuple


class Names(NamedTuple):
    variables: set[str]
    attributes: set[str]
    loaded: set[str]
    """The variables whose values the line reads, without those of its own loops."""


def names_on(code: CodeType, line: int) -> Names:
    return _names_by_line(code)[line]


@cache
def _names_by_line(code: CodeType) -> dict[int, Names]:
    names: dict[int, Names] = defaultdict(lambda: Names(set(), set(), set()))
    loop_variables: set[tuple[int, str]] = set()
    opens_loop = False
    for step in dis.get_instructions(code):
        line, operation = (step.positions and step.positions.lineno) or 0, step.opname
        arguments = step.argval if isinstance(step.argval, tuple) else (step.argval,)
        used = [name for name in arguments if isinstance(name, str)]
        is_loop_target = opens_loop and operation.startswith(("STORE", "UNPACK"))
        opens_loop = is_loop_target or operation == "FOR_ITER"
        if operation.endswith(("_ATTR", "_METHOD")):
            names[line].attributes.update(used)
        elif any(word in operation for word in ("FAST", "NAME", "GLOBAL", "DEREF")):
            names[line].variables.update(used)
            if is_loop_target:
                loop_variables.update((line, name) for name in used)
            elif operation.startswith("LOAD"):
                names[line].loaded.update(used)
    for line, name in loop_variables:
        names[line].loaded.discard(name)
    return names
