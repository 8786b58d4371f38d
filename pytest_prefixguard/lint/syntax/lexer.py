"""Just enough lexing to find where statements start, at regular-expression speed."""

import re
from collections.abc import Iterator
from itertools import accumulate, compress, count
from operator import add, not_, sub


def _any_number(choices: str) -> str:
    """As `(?:choices)*+`, which Python gets wrong before 3.11.5. Debian 12 has 3.11.2."""
    return f"(?>(?:{choices})*)"


def _single(quote: str) -> str:
    return _any_number(rf"[^{quote}\\\n]++|\\.") + quote


def _triple(quote: str) -> str:
    return quote * 2 + _any_number(rf"[^{quote}\\]++|\\.|{quote}(?!{quote * 2})") + quote * 3


def _string(quote: str) -> str:
    # A replacement field may hold the quote of its own string.
    inner = "|".join(q + _single(q) for q in "\"'")
    field = _any_number(rf"""[^{{}}"']++|(?<=:)["'](?=[<>^]\d)|{inner}|\{{[^{{}}]*+\}}""")
    prefixed = "|".join(rf"(?<=\b{p}{quote})" for p in ("[fFtT]", "[fFtT][rR]", "[rR][fFtT]"))
    text = _any_number(rf"[^{quote}\\{{\n]++|\\[^{{]?|\{{\{{|\{{{field}\}}")
    formatted = f"(?:{prefixed}){text}{quote}"
    return rf"{quote}(?:{_triple(quote)}|(?!{quote * 2})(?:{formatted}|{_single(quote)}))"


_NOT_CODE = re.compile(r"(#[^\n]*+|\\\n|" + _string('"') + "|" + _string("'") + ")", re.DOTALL)
_PUNCTUATION = re.compile(r"[()\[\]{},:=]|\blambda\b")
_STRIDE = 500  # characters
_BRACKET = re.compile(r"[()\[\]{}]")
_AS_PARENTHESES = bytes.maketrans(b"[]{}", b"()()")
_ALL_BUT_BRACKETS = bytes(set(range(256)) - set(b"()[]{}\n"))

Span = tuple[int, int]

STRING = "`"  # stands for each character of a string in masked text


class UnbalancedError(ValueError):
    """A bracket or string is left open, so no statement after `offset` can be trusted."""

    def __init__(self, reason: str, offset: int) -> None:
        super().__init__(reason)
        self.offset = offset


def mask(text: str) -> str:
    """`text` at the same offsets, with strings filled and comments and line joins blanked."""
    parts = _NOT_CODE.split(text)
    parts[1::2] = [(" " if part[0] in "#\\" else STRING) * len(part) for part in parts[1::2]]
    return "".join(parts)


def comments(text: str) -> Iterator[re.Match[str]]:
    return (match for match in _NOT_CODE.finditer(text) if text[match.start()] == "#")


def logical_lines(masked: str) -> tuple[list[int], list[int]]:
    """The offset of the first character of each logical line, and its indentation."""
    for quote in "\"'":
        if quote in masked:
            raise UnbalancedError("a string is never closed", masked.index(quote))
    plain = masked.encode("ascii", "replace")
    brackets = plain.translate(_AS_PARENTHESES, _ALL_BUT_BRACKETS).replace(b"()", b"").split(b"\n")
    opened = {row: 2 * row.count(b"(") - len(row) for row in set(brackets)}
    depths = list(accumulate(map(opened.__getitem__, brackets), initial=0))
    if depths[-1] or min(depths) < 0:
        raise _unbalanced(masked)
    rows = plain.split(b"\n")
    outside = list(map(not_, depths))
    row_starts = compress(map(add, accumulate(map(len, rows), initial=0), count()), outside)
    rows = list(compress(rows, outside))
    filled = list(map(len, map(bytes.lstrip, rows)))
    indents = list(compress(map(sub, map(len, rows), filled), filled))
    starts = list(map(add, compress(row_starts, filled), indents))
    if "\f" in masked:  # a form feed resets the column
        indents = [
            len(masked[start - indent : start].rpartition("\f")[2])
            for start, indent in zip(starts, indents, strict=True)
        ]
    return starts, indents


def _unbalanced(masked: str) -> UnbalancedError:
    still_open: list[int] = []
    for bracket in _BRACKET.finditer(masked):
        if bracket[0] in "([{":
            still_open.append(bracket.start())
        elif still_open:
            still_open.pop()
        else:
            return UnbalancedError(f"{bracket[0]!r} closes nothing", bracket.start())
    return UnbalancedError(f"{masked[still_open[0]]!r} is never closed", still_open[0])


def separators(masked: str, start: int, end: int) -> Iterator[int]:
    """Offsets of each `,`, `:` and `=` outside brackets, then of a closer that ends the span."""
    depth = lambdas = 0
    for match in _PUNCTUATION.finditer(masked, start, end):
        token = match[0]
        if token in "([{":
            depth += 1
        elif token in ")]}":
            depth -= 1
            if depth < 0:
                yield match.start()
                return
        elif depth:
            continue
        elif token == "lambda":
            lambdas += 1
        elif lambdas:
            lambdas -= token == ":"
        elif token == "," or not _in_operator(masked, match.start()):
            yield match.start()


def _in_operator(masked: str, offset: int) -> bool:
    return masked[offset + 1 : offset + 2] == "=" or (
        masked[offset] == "=" and masked[offset - 1] in "=!<>:"
    )


def arguments(masked: str, opening: int, stop: int) -> tuple[set[str], int]:
    """A call's keywords ("**" for any spread), and how many positional arguments it has."""
    keywords: set[str] = set()
    positionals = 0
    start, named = opening + 1, False
    for end in separators(masked, start, stop):
        text = masked[start:end].strip()
        if masked[end] == "=":
            keywords.add(text)
            named = True
        elif masked[end] != ":":
            if text.startswith("*"):
                keywords.add("**")
            positionals += bool(text) and not named
            start, named = end + 1, False
    return keywords, positionals


def enclosing(masked: str, start: int, offset: int) -> int:
    """The offset of the innermost bracket that is open at `offset`, or 0."""
    depth = 0
    for end in range(offset, start, -_STRIDE):  # backwards, since a statement may be a whole table
        for bracket in reversed([*_BRACKET.finditer(masked, max(end - _STRIDE, start), end)]):
            depth += -1 if bracket[0] in "([{" else 1
            if depth < 0:
                return bracket.start()
    return 0
