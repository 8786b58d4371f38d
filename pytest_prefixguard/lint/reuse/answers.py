"""The answers of earlier runs, so that a search after an edit asks only what is new."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from pytest_prefixguard.lint.flow.engine import QUESTIONS, Answer, Calls, Flow, Key
from pytest_prefixguard.lint.index.ledger import Basis
from pytest_prefixguard.lint.reuse.notation import Notation, NotWrittenError


class Answers:
    def __init__(
        self, flow: Flow, notation: Notation, stored: Mapping[str, Any], stale: Collection[Basis]
    ) -> None:
        self._flow, self._notation, self._stale = flow, notation, stale
        self._rows: dict[str, tuple[Basis, str]] = {
            text: (basis, hits)
            for hits, some in stored.get("by_hits", {}).items()
            for text, basis in some.items()
        }
        self._checkpoints: dict[Basis, str] = dict(stored.get("checkpoints", ()))
        self._recalled: set[int] = set()
        if self._rows:
            flow.recall = self._recall

    def _recall(self, key: Key, calls: Calls) -> Answer | None:
        try:
            text = self._notation.key(key)
            if peeked := text not in self._rows:
                text += self._ending(calls)
            row = self._rows.get(text)
            if row is None or row[0] in self._stale:
                return None
            answer = Answer(self._notation.hits_of(row[1]), row[0], peeked)
        except (NotWrittenError, KeyError):  # or it names a statement that is gone
            return None
        self._recalled.add(id(answer))
        return answer

    def _ending(self, calls: Calls) -> str:
        """What follows the key of an answer that peeked."""
        return f" ({self._notation.key(calls)})"

    def confirm(self, basis: Basis) -> Basis | None:
        """If `basis` is that of one question, which has its old answer still: its new basis."""
        flow, text = self._flow, self._checkpoints.get(basis, "")
        if text not in self._rows or self._rows[text][0] != basis:
            return None
        question = text.removesuffix(self._ending(()))
        key = self._notation.key_of(question)
        if key is None:
            return None
        with flow.fused():
            QUESTIONS[key[0]](flow, *key[1:])
        answer = flow.answers.get(key if question == text else (key, ()))
        with suppress(NotWrittenError):
            if answer and self._notation.hits(answer.hits) == self._rows[text][1]:
                return answer.basis
        return None

    def to_json(self, needed: Collection[Basis]) -> dict[str, Any]:
        notation = self._notation
        rows = {text: row for text, row in self._rows.items() if row[0] in needed}
        checkpoints = {basis: text for basis, text in self._checkpoints.items() if basis in needed}
        written: dict[int, str] = {}  # many answers hand on the very hits of another
        for full, answer in self._flow.answers.items():
            if answer.basis not in needed or id(answer) in self._recalled:
                continue
            key, calls = full if answer.peeked else (full, ())
            try:
                text = notation.key(key) + (self._ending(calls) if answer.peeked else "")
                if id(answer.hits) not in written:
                    written[id(answer.hits)] = notation.hits(answer.hits)
            except NotWrittenError:
                continue
            rows[text] = (answer.basis, written[id(answer.hits)])
            if answer.is_checkpoint and not calls:
                checkpoints[answer.basis] = text
        by_hits: defaultdict[str, dict[str, Basis]] = defaultdict(dict)
        for text, (basis, hits) in rows.items():
            by_hits[hits][text] = basis
        return {"by_hits": by_hits, "checkpoints": [*checkpoints.items()]}
