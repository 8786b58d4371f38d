import re
import shutil
from pathlib import Path

HERE = Path(__file__).parent
MUTATIONS = {
    "test_broken_window": "long-history",
    "test_broken_store": "resume",
    "test_broken_key": "resume",
    "test_broken_resume_of_only_the_questions": "resume",
    "test_broken_finishing_order": "task-order",
    "test_broken_rows": "row-order",
}


def test_each_broken_agent_fails_under_its_mutation_and_the_others_pass(guarded, pytester):
    shutil.copy(HERE / "production.py", pytester.path / "test_production.py")
    run = guarded("", "-v")
    run.assert_failed_only(*(test for test in run.failures if test.startswith("test_broken")))
    for test in run.failures:
        if mutation := MUTATIONS.get(test.partition("[")[0]):
            assert run.mutations(test) == [mutation], run.failures[test]
    reason = "PrefixUnchecked: no conversation to check: a new agent starts with the history"
    assert f"pytest_prefixguard.{reason}" in run.failures["test_broken_carried_history"]
    unresumed = re.findall(r"(?m)^warning .*::(\w+).*resume did not apply", run.output)
    assert set(unresumed) == {
        "test_no_store",
        "test_no_store_but_examples",
        "test_own_turns_with_a_command",
    }
    assert re.search(r"refuse.*long-history ended .*the message is too long", run.output)
    assert re.search(r"compact.*\n.*\n  accepted, .* in a long history: 2 requests", run.output)
    assert re.search(r"evict.*\n.*\n  accepted, .* in a long history: .* tokens, \$", run.output)
    assert not (pytester.path / "chats").exists()
    assert not (pytester.path / ".chats").exists()


SERVER = """
import json, sys

for line in sys.stdin:
    message = json.loads(line)
    results = {
        "initialize": {
            "protocolVersion": message.get("params", {}).get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "weather", "version": "1"},
        },
        "tools/list": {"tools": [{"name": n, "inputSchema": {"type": "object"}} for n in "ab"]},
    }
    if "id" in message:
        answer = {"jsonrpc": "2.0", "id": message["id"], "result": results[message["method"]]}
        print(json.dumps(answer), flush=True)
"""
MCP_AGENT = """
import asyncio, contextlib, sys
import httpx, pytest
from mcp import ClientSession, StdioServerParameters, stdio_client

@contextlib.asynccontextmanager
async def make_agent(order):
    server = StdioServerParameters(command=sys.executable, args=["-S", "server.py"])
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        names = order(tool.name for tool in (await session.list_tools()).tools)
        tools = [{"type": "function", "function": {"name": name}} for name in names]
        history = []

        async def send(text):
            history.append({"role": "user", "content": text})
            body = {"model": "gpt-5", "tools": tools, "messages": history}
            reply = httpx.post("http://127.0.0.1/v1/chat/completions", json=body, verify=False)
            history.append(reply.json()["choices"][0]["message"])

        yield send

async def ask(order):
    async with make_agent(order) as send:
        await send("Hello.")

pytestmark = pytest.mark.parametrize("order", [list, sorted])

def test_render(prefixguard, order):
    prefixguard.assert_stable(lambda: ask(order))

@pytest.mark.prefixguard(fake=True)
def test_marker(order):
    asyncio.run(ask(order))

def test_conversation(prefixguard, order):
    prefixguard.assert_append_only(lambda: make_agent(order), 2, grow_to=1)
"""


def test_the_order_of_a_stdio_mcp_server(guarded, pytester):
    pytester.makepyfile(server=SERVER)
    run = guarded(MCP_AGENT)
    broken = [f"test_{form}[list]" for form in ("render", "marker", "conversation")]
    run.assert_failed_only(*broken)
    assert [run.mutations(test) for test in broken] == [["mcp-order"]] * 3
