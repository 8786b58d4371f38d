"""Tests on text that the shapes share, to pass over statements that cannot hold a sink."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pytest_prefixguard.lint.sinks.sink import Found
from pytest_prefixguard.lint.syntax import lexer
from pytest_prefixguard.lint.syntax.outline import Scope, Statement
from pytest_prefixguard.lint.syntax.vocabulary import Vocabulary
from pytest_prefixguard.lint.taint.solver import Solver, fact

# What follows a word in each of its roles. A value that is one plain string is passed over.
_GAP = r"\s*+(?>(?:(?<=\s)#.*+\s*+)*)"
_NOT_PLAIN = r"""(?!\s*(?:"[^"\n{]*+"|'[^'\n{]*+'|None)\s*[,)}])"""
KEYWORD = re.compile(rf"{_GAP}=(?!=){_NOT_PLAIN}")
KEY = re.compile(rf"""["']{_GAP}(?::|\]\s*\+?=(?!=)){_NOT_PLAIN}""")
ASSIGNED = re.compile(rf"\s*(?::[^=\n]+)?\+?=(?!=){_NOT_PLAIN}")
BRACKET = re.compile(r"[ \t]*\(")

LONGEST_CALL = 5000  # characters from a callee to its keyword

_VARIABLE = re.compile(r"(?<![\w.])(?!(?:None|True|False)\b)[^\W\d]|[^\W\d]`")
_SET_DISPLAY = re.compile(r"\{[^:{}]*,[^:{}]*\}")  # constant, but for its order


@fact
def named_words(solver: Solver, vocabulary: Vocabulary) -> dict[str, str]:
    """The project's words that the models know as names of sinks, with the kind of each."""
    models = solver.models
    parts = {max(re.split(r"[*?]|\[.*?\]", name.lower()), key=len) for name in models.sink_names}
    shortest = [part for part in parts if not any(other in part for other in parts - {part})]
    words = sorted({word for part in shortest for word in vocabulary.containing(part)})
    return {word: kind for word in words if (kind := models.kind_of_name(word))}


def _has_placeholder(found: Found, end: int) -> bool:
    """ADK fills in a constant instruction."""
    return found.word.endswith("instruction") and "{" in found.file.text[found.end : end]


def may_vary(code: str) -> bool:
    return bool(_VARIABLE.search(code) or _SET_DISPLAY.search(code))


def whole_statement(found: Found) -> Iterator[Statement]:
    """The statement, unless all of it is constant."""
    statement = found.file.module.at(found.start)
    is_code = found.start < statement.end and not isinstance(statement, Scope)
    if is_code and _VARIABLE.search(found.file.masked, statement.start, statement.end):
        yield statement


def given_value(solver: Solver, found: Found) -> Iterator[Statement]:
    """The statement, unless the value that follows the word is a constant."""
    file = found.file
    statement, masked = file.module.at(found.end), file.masked
    stops = lexer.separators(masked, found.end, statement.end)
    end = next((at for at in stops if masked[at] not in ":="), statement.end)
    is_signature = isinstance(statement, Scope) and "Field" not in statement.code
    if (
        not is_signature
        and not _is_handed_on(solver, found.word, file.text[found.end : end])
        and (may_vary(masked[found.end : end]) or _has_placeholder(found, end))
    ):
        yield statement


def _is_handed_on(solver: Solver, word: str, value: str) -> bool:
    """`system_prompt=agent.system_prompt`: that field is a sink where it is written."""
    is_own_sink = word == "description" or solver.models.kind_of_name(word) == "prompt"
    key = rf"""(\.get\(|\[)["']{word}["'](, ?["']{{2}})?[)\]]"""
    copied = rf"\s*(?!self\.)[\w.]+(\._?{word}|{key})\s*"
    return is_own_sink and bool(re.fullmatch(copied, value))


def enclosing_call(found: Found) -> int:
    """The offset of the bracket of the call that has this keyword, or 0."""
    file, offset = found.file, found.start
    before = file.text[max(offset - 80, 0) : offset]
    if before.rstrip()[-1:] not in "(," and "#" not in before:
        return 0
    return lexer.enclosing(file.masked, file.module.at(offset).start, offset)
