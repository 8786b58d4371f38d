import re
from uuid import UUID

from pytest_prefixguard.lint.rules.rule import Rule
from pytest_prefixguard.lint.sinks.shapes import Sink
from pytest_prefixguard.lint.taint import formatting, volatility
from pytest_prefixguard.lint.taint.answers import Source, Trace
from pytest_prefixguard.lint.taint.hooks import Hooks, SourceUse

_GENERATORS = frozenset({"Random", "default_rng", "RandomState", "ObjectId", "ULID"})
_FIXED_SEED = r"\brandom\.seed\s*\(\s*(\d+|[A-Z_]+)\s*\)"
_SETS_A_RECORD = re.compile(r"(?:(?!self\b)\w+\.\w+|_?[A-Z_]+)\s*=(?!=)")
_NEARBY = 3  # functions


def _fires(use: SourceUse) -> bool:
    if use.name.startswith("uuid.") and use.asks_for_what_none_has(UUID, str):
        return False
    if use.function in _GENERATORS:
        return not use.arguments and not use.keywords
    is_seeded = "random." in use.name and use.has_run("seed", _FIXED_SEED)
    return not is_seeded and use.part != "[size]" and use.function != "seed"


def doubt(source: Source, trace: Trace, sink: Sink) -> str:
    """The id of a record, or a secret, is drawn once and then lasts."""
    if any(step.note == formatting.UNSEEN_TEMPLATE for step in trace):
        return "the template may not print it"  # ids travel in `**kwargs` for the program's own use
    steps = [step.statement for step in trace]
    is_kept = any(s.scope.keyword == "def" and _SETS_A_RECORD.match(s.code) for s in steps)
    is_far = len({sink.at.statement.scope, *(s.scope for s in steps)}) > _NEARBY
    is_random = source.kind == volatility.RANDOM
    return "it may be drawn once, and then stored" * (is_random and is_kept and is_far)


RULE = Rule(
    code="PG002",
    name="random value in the prefix",
    subject="a random value",
    changes="differs on each call",
    advice="id-in-prefix",
    hooks=Hooks(_fires),
    doubt=doubt,
    sources=(volatility.RANDOM,),
    what="""
        A UUID, token or random choice that reaches a system prompt or a tool definition.
        Name-based UUIDs and generators with a seed are clean.
    """,
    why="""
        An id drawn for each request means that no request ever reads the cache. One drawn for
        each conversation keeps conversations from sharing their common prefix.
    """,
    example="""
        import uuid

        def ask(client, history):
            system = f"Trace {uuid.uuid4()}. You staff the help desk."
            return client.messages.create(system=system, messages=history)
    """,
    instead="""
        import uuid

        def ask(client, history):
            return client.messages.create(
                system="You staff the help desk.",
                messages=history,
                extra_headers={"x-trace-id": str(uuid.uuid4())},
            )
    """,
)
