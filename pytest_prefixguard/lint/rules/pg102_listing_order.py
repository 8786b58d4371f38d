from pytest_prefixguard.lint.rules.rule import PREFIX, Rule
from pytest_prefixguard.lint.taint import volatility
from pytest_prefixguard.lint.taint.hooks import Hooks

RULE = Rule(
    code="PG102",
    name="listing order in the prefix",
    subject="the order of a directory listing",
    changes="comes in the file system's order",
    advice="listing-order",
    within_conversation=False,
    hooks=Hooks(lambda reading: reading.part in ("", "[order]", "[0]", "[-1]")),
    sources=(volatility.LISTING_ORDER,),
    sinks=(*PREFIX, "listed"),
    what="""
        An unsorted directory listing or glob whose order shows in a system prompt, a tool's
        schema or the list of tools.
    """,
    why="""
        File systems list the same files in different orders. Two hosts, or one host after a new
        deployment, send different prefixes.
    """,
    example="""
        from pathlib import Path

        def build_system_prompt():
            recipes = [path.read_text() for path in Path("recipes").glob("*.md")]
            return "\\n".join(recipes)
    """,
    instead="""
        from pathlib import Path

        def build_system_prompt():
            recipes = [path.read_text() for path in sorted(Path("recipes").glob("*.md"))]
            return "\\n".join(recipes)
    """,
)
