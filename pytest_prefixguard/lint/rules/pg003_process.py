from pytest_prefixguard.lint.rules.rule import Rule
from pytest_prefixguard.lint.taint import volatility
from pytest_prefixguard.lint.taint.hooks import Hooks, SourceUse

# These serve as keys and scratch files, and are seldom what a far prompt prints.
_MOSTLY_PRIVATE = frozenset({"id", "mkstemp", "NamedTemporaryFile"})


def _fires(use: SourceUse) -> bool:
    if use.function in _MOSTLY_PRIVATE and not use.near:
        return False
    return use.part not in ("[size]", "[order]", "[test]", "[each]", "read")


RULE = Rule(
    code="PG003",
    name="process identity in the prefix",
    subject="the identity of the process",
    changes="differs in each process",
    advice="id-in-prefix",
    within_conversation=False,
    hooks=Hooks(_fires),
    sources=(volatility.PROCESS,),
    what="""
        A process or thread id, an object's address or hash, or a temporary path that reaches a
        system prompt or a tool definition.
    """,
    why="""
        Each worker, and each restart, writes a cache entry of its own. A conversation that moves
        to another worker pays for its whole history again.
    """,
    example="""
        import os

        def build_system_prompt():
            return f"You are worker {os.getpid()}. Sort the incoming mail."
    """,
    instead="""
        def build_system_prompt():
            return "Sort the incoming mail."
    """,
)
