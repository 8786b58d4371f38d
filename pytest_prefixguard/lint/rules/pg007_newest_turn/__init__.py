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
        expressions={
            cst.Name: lookups.variable,
            cst.Call: lookups.called,
            cst.ListComp: lookups.filtered,
            cst.GeneratorExp: lookups.filtered,
        },
        store=lookups.guarded,
        covers=frozenset({volatility.TURN, volatility.STATE}),
    ),
    doubt=lookups.doubt,
    sources=(volatility.TURN,),
    what="""
        Passages, memories, skills or tools that are looked up for the newest user message, or
        chosen by a word in it, and put in a system prompt or the list of tools. So is the message
        itself, or what is computed from it, where a function adds it to a history.

        A lookup is known by its name, such as `search` or `retrieve`; `sources.PG007` adds your
        own. The message is known by its use: it is sent as a user's message, read with `input()`
        or taken from the history. Failing that, a usual name such as `question` stands in for it.
        Where no history is in sight, the finding has low confidence.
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
