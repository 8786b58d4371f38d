from pytest_prefixguard.lint.rules.pg103_completion_order import tasks
from pytest_prefixguard.lint.rules.rule import PREFIX, Rule
from pytest_prefixguard.lint.taint import volatility
from pytest_prefixguard.lint.taint.hooks import Hooks, SourceUse


def _fires(use: SourceUse) -> bool:
    path = use.path[1:] if use.function == "wait" else use.path  # (done, pending)
    return path in ((), ("[order]",))


RULE = Rule(
    code="PG103",
    name="completion order in the prefix",
    subject="the order in which tasks finish",
    changes="finishes in another order each time",
    advice="tool-order",
    within_conversation=False,
    hooks=Hooks(_fires, fill=tasks.raced),
    sources=(volatility.COMPLETION_ORDER,),
    sinks=(*PREFIX, "listed"),
    what="""
        Tools or prompt sections kept in the order in which concurrent tasks finish: from
        `as_completed` and its like, or from tasks that each add to one shared list or dict. The
        list that `asyncio.gather` returns is in the order of its arguments, and is clean.
    """,
    why="""
        Whichever server answers first is listed first, so each start may send another prefix.
    """,
    example="""
        import asyncio

        async def ask(client, servers):
            tools = []
            for listing in asyncio.as_completed([server.list_tools() for server in servers]):
                tools.extend(await listing)
            return await client.messages.create(tools=tools)
    """,
    instead="""
        import asyncio

        async def ask(client, servers):
            tools = []
            for listing in asyncio.as_completed([server.list_tools() for server in servers]):
                tools.extend(await listing)
            tools.sort(key=lambda tool: tool["name"])
            return await client.messages.create(tools=tools)
    """,
)
