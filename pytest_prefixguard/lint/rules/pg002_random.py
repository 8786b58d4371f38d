from uuid import UUID

from pytest_prefixguard.lint.rules.rule import Rule
from pytest_prefixguard.lint.sinks.shapes import Sink
from pytest_prefixguard.lint.taint import formatting, volatility
from pytest_prefixguard.lint.taint.answers import Source, Trace
from pytest_prefixguard.lint.taint.hooks import Hooks, Reading

_GENERATORS = frozenset({"Random", "default_rng", "RandomState", "ObjectId", "ULID"})
_FIXED_SEED = r"\brandom\.seed\s*\(\s*(\d+|[A-Z_]+)\s*\)"


def _fires(reading: Reading) -> bool:
    if reading.name.startswith("uuid.") and reading.asks_for_what_none_has(UUID, str):
        return False
    if reading.function in _GENERATORS:
        return not reading.arguments and not reading.keywords
    is_seeded = "random." in reading.name and reading.has_run("seed", _FIXED_SEED)
    return not is_seeded and reading.part != "[size]" and reading.function != "seed"


def _doubt(source: Source, trace: Trace, sink: Sink) -> str:
    """Ids travel in `**kwargs` for the program's own use, and templates seldom print them."""
    is_unsure = any(step.note == formatting.UNSEEN_TEMPLATE for step in trace)
    return "the template may not print it" if is_unsure else ""


RULE = Rule(
    code="PG002",
    name="random value in the prefix",
    subject="a random value",
    changes="differs on each call",
    advice="id-in-prefix",
    hooks=Hooks(_fires),
    doubt=_doubt,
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
