from pytest_prefixguard.lint.rules import pg002_random
from pytest_prefixguard.lint.rules.rule import Rule
from pytest_prefixguard.lint.taint import volatility

RULE = Rule(
    code="PG301",
    name="changing cache key",
    subject="a value that changes with each request or run",
    changes="gives another key each time",
    advice="cache-key-churn",
    doubt=pg002_random.doubt,
    sources=(volatility.CLOCK, volatility.RANDOM, volatility.PROCESS),
    sinks=("key",),
    what="""
        A clock, a random value or a process id in `prompt_cache_key` or `cache_salt`. An id that is
        drawn once for each conversation is clean.
    """,
    why="""
        Another key is another cache: the request misses although its prefix is the same.
    """,
    example="""
        import uuid

        def ask(client, history):
            return client.responses.create(input=history, prompt_cache_key=uuid.uuid4().hex)
    """,
    instead="""
        def ask(client, history, conversation_id):
            return client.responses.create(input=history, prompt_cache_key=conversation_id)
    """,
)
