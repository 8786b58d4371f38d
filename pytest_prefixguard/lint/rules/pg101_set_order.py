from pytest_prefixguard.lint.rules.rule import PREFIX, Rule
from pytest_prefixguard.lint.taint import volatility

RULE = Rule(
    code="PG101",
    name="set order in the prefix",
    subject="the order of a set",
    changes="has another order in each process",
    advice="set-order",
    within_conversation=False,
    sources=(volatility.SET_ORDER,),
    sinks=(*PREFIX, "listed"),
    what="""
        A set whose order shows in a system prompt, a tool's schema or the list of tools. A set
        that is only tested for membership, counted or sorted is clean.
    """,
    why="""
        Python orders a set of strings by hashes that differ in each process, so two workers send
        two prefixes. A test in one process never sees it.
    """,
    example="""
        ALLERGENS = {"nuts", "gluten", "soy"}

        def build_system_prompt():
            return "Always warn about: " + ", ".join(ALLERGENS)
    """,
    instead="""
        ALLERGENS = {"nuts", "gluten", "soy"}

        def build_system_prompt():
            return "Always warn about: " + ", ".join(sorted(ALLERGENS))
    """,
)
