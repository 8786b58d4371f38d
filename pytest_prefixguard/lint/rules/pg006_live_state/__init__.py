from pytest_prefixguard.lint.rules.pg006_live_state import writes
from pytest_prefixguard.lint.rules.rule import Rule
from pytest_prefixguard.lint.taint import volatility
from pytest_prefixguard.lint.taint.hooks import Hooks

RULE = Rule(
    code="PG006",
    name="live state in the prefix",
    subject="live state",
    changes="changes as the conversation goes on",
    advice="state-in-system",
    hooks=Hooks(lambda reading: "[test]" not in reading.path, store=writes.changed),
    sources=(volatility.STATE,),
    what="""
        Todos, memories, session state, a counter, or a value that a tool writes, in a system prompt
        or a tool definition. Counters and tools' writes are found by what the code does; the others
        by their usual names, to which `sources.PG006` adds yours.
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
