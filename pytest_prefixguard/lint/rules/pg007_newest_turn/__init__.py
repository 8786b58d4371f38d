from pytest_prefixguard.lint.rules.pg007_newest_turn import lookups
from pytest_prefixguard.lint.rules.rule import Rule
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.taint import volatility
from pytest_prefixguard.lint.taint.hooks import Hooks

RULE = Rule(
    code="PG007",
    name="a value chosen by the newest user turn in the prefix",
    subject="a value chosen by the newest user turn",
    changes="gives another result for each question",
    advice="input-in-prefix",
    hooks=Hooks(
        fires=lambda reading: "[test]" not in reading.path,
        expressions={cst.Call: lookups.called},
        covers=frozenset({volatility.TURN, volatility.STATE}),
    ),
    doubt=lookups.doubt,
    sources=(volatility.TURN,),
    what="""
        Passages, memories or tools that are looked up for the newest user message, and put in a
        system prompt or the list of tools. That message is known by its use: it is sent or stored
        as a user's message, read with `input()`, or taken from the end of the history. Where no
        history is in sight, the finding has low confidence. `sources.PG007` adds your own calls.
    """,
    why="""
        Each question changes the text ahead of the history, so no turn reads the history from the
        cache. Store what was found with its turn, so that the next request repeats it.
    """,
    example="""
        def answer(client, index, history, question):
            found = index.search(question)
            history.append({"role": "user", "content": question})
            return client.messages.create(system=f"You advise gardeners. {found}", messages=history)
    """,
    instead="""
        def answer(client, index, history, question):
            found = index.search(question)
            history.append({"role": "user", "content": f"{found}\\n\\n{question}"})
            return client.messages.create(system="You advise gardeners.", messages=history)
    """,
)
