from pytest_prefixguard.lint.rules.pg006_live_state import (
    choices,
    doubts,
    names,
    placeholders,
    reads,
    writes,
)
from pytest_prefixguard.lint.rules.rule import Rule
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.taint import volatility
from pytest_prefixguard.lint.taint.hooks import Hooks

_HOOKS = Hooks(
    fires=lambda reading: "[test]" not in reading.path,
    expressions={
        cst.Name: names.variable,
        cst.Attribute: names.attribute,
        cst.Subscript: names.subscript,
        cst.Call: reads.called,
        cst.IfExp: choices.conditional,
        cst.ListComp: choices.filtered,
        cst.GeneratorExp: choices.filtered,
    },
    covers=frozenset({volatility.STATE}),
    store=writes.changed,
    placeholder=placeholders.is_live,
)


RULE = Rule(
    code="PG006",
    name="live state in the prefix",
    subject="live state",
    changes="changes as the conversation goes on",
    advice="state-in-system",
    hooks=_HOOKS,
    doubt=doubts.doubt,
    sources=(volatility.STATE,),
    what="""
        A value in a system prompt or a tool definition that is written during a conversation:

        - a field, a shared variable or a key of a framework's state that a tool writes, or that is
          written after a request, also as a `{placeholder}` in an ADK instruction;
        - a counter, a flag or a set of unlocked tools that a loop carries from request to request;
        - a file, a store or a table that is written in that way, or a memory file such as
          `MEMORY.md`, if it is read again for each request.

        Where a value's origin cannot be seen, a usual name such as `todos` or `memories` stands in
        for it. `sources.PG006` adds your own calls and attributes.
    """,
    why="""
        The agent changes this state itself, often on every turn, and each change bills the whole
        history again.
    """,
    example="""
        class Tutor:
            hints_left = 3

            def give_hint(self):
                self.hints_left -= 1

            def system_prompt(self):
                return f"You teach algebra. {self.hints_left} hints remain."
    """,
    instead="""
        class Tutor:
            hints_left = 3

            def give_hint(self):
                self.hints_left -= 1
                return f"{self.hints_left} hints remain."  # the tool's result

            def system_prompt(self):
                return "You teach algebra."
    """,
)
