"""Agents that meet a long history, a restart, parallel tools and an MCP server.

A test whose name starts with `test_broken` must fail. Every other one must pass.
"""

import asyncio
import contextlib
import json
import sqlite3
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from pathlib import Path

import anyio
import httpx
import pytest

RULES = "You answer questions about ferries. Be brief and exact. " * 100
TOOLS = [{"type": "function", "function": {"name": name}} for name in ("wind", "rain", "tide")]
NAMES = [tool["function"]["name"] for tool in TOOLS]
CLIENT = httpx.Client(base_url="http://127.0.0.1/v1")


def ask(messages, system=RULES, **fields):
    body = {"model": "gpt-5", "messages": [{"role": "system", "content": system}, *messages]}
    return CLIENT.post("chat/completions", json=body | fields).json()["choices"][0]["message"]


def chat(history=None, before=lambda history: None, after=lambda history: None, **fields):
    history = [] if history is None else history

    def send(text):
        history.append({"role": "user", "content": text})
        before(history)
        history.append(ask(history, **fields))
        after(history)

    return send


def tokens(history):
    return len(json.dumps(history)) // 4


# long-history


def slide(history):
    while tokens(history) > 8000:
        del history[:2]


def evict(history):
    if tokens(history) > 8000:
        while tokens(history) > 4000:
            del history[:2]


def compact(history):
    if tokens(history) > 8000:
        summary = ask([{"role": "user", "content": json.dumps(history[:-1])}], "Summarise.")
        history[:-1] = [{"role": "user", "content": f"So far: {summary['content']}"}]


def refuse(history):
    if len(history[-1]["content"]) > 2000:
        raise ValueError("the message is too long")


def test_broken_window(prefixguard):
    prefixguard.assert_append_only(lambda: chat(before=slide), 3)


@pytest.mark.parametrize("before", [evict, compact, refuse])
def test_making_room(prefixguard, before):
    conversation = prefixguard.assert_append_only(lambda: chat(before=before), 3)
    assert len(conversation.sent) == 3


@pytest.mark.parametrize(
    "options",
    [
        {"grow_to": 4000},
        {"replies": ["Yes."]},
        {"max_input_tokens": 5000},
        {"skip": {"long-history": "Chats are short."}},
    ],
    ids=lambda options: next(iter(options)),
)
def test_window_out_of_reach(prefixguard, options):
    prefixguard.assert_append_only(lambda: chat(before=slide), 3, **options)


# resume

RESUMED = {"turns": 4, "grow_to": 1}


class Files:
    def __init__(self, folder):
        self.folder = folder

    def load(self, name):
        path = self.folder / name
        return path.read_text() if path.exists() else "[]"

    def save(self, name, text):
        self.folder.mkdir(exist_ok=True)
        (self.folder / name).write_text(text)


class Database:
    def __init__(self, connection):
        self.connection = connection
        connection.execute("create table if not exists chats (name primary key, history)")

    def load(self, name):
        found = self.connection.execute("select history from chats where name = ?", [name])
        return next(found, ["[]"])[0]

    def save(self, name, text):
        with self.connection:
            self.connection.execute("replace into chats values (?, ?)", [name, text])


@pytest.fixture(
    params=[
        *("tmp_path", "project", "home", "temp", "mkdtemp", "factory"),
        *("sqlite", "wal", "sqlite_here", "wal_here"),
    ]
)
def store(request, tmp_path, tmp_path_factory):
    folders = {"tmp_path": tmp_path, "project": Path("chats"), "home": Path.home() / ".chats"}
    folders["temp"] = Path(tempfile.gettempdir(), "chats")
    folders["factory"] = tmp_path_factory.mktemp("chats")
    if request.param == "mkdtemp":
        with tempfile.TemporaryDirectory() as folder:
            yield Files(Path(folder))
        return
    if request.param in folders:
        yield Files(folders[request.param])
        return
    folder = Path() if request.param.endswith("_here") else tmp_path
    with contextlib.closing(sqlite3.connect(folder / f"{request.param}.db")) as connection:
        if request.param.startswith("wal"):
            connection.execute("pragma journal_mode = wal")
        yield Database(connection)


def stored(store, session_id, restore=lambda text: text, **fields):
    history = json.loads(restore(store.load(session_id)))
    return chat(history, after=lambda _: store.save(session_id, json.dumps(history)), **fields)


def reword(text):
    return text.replace("Question", "Earlier question")


def test_broken_store(prefixguard, store):
    prefixguard.assert_append_only(partial(stored, store, restore=reword), **RESUMED)


def test_store(prefixguard, store):
    def make_agent(session_id):
        return stored(store, session_id, prompt_cache_key=session_id[::-1])

    prefixguard.assert_append_only(make_agent, **RESUMED)


def test_broken_key(prefixguard, tmp_path):
    def make_agent(session_id):
        return stored(Files(tmp_path), session_id, prompt_cache_key=uuid.uuid4().hex)

    prefixguard.assert_append_only(make_agent, **RESUMED)


def test_skipped_resume(prefixguard, tmp_path):
    make_agent = partial(stored, Files(tmp_path), restore=reword)
    prefixguard.assert_append_only(make_agent, skip={"resume": "It is rare."}, **RESUMED)


def test_no_store(prefixguard):
    prefixguard.assert_append_only(lambda session_id: chat(), **RESUMED)


def test_no_store_but_examples(prefixguard):
    example = [{"role": "user", "content": "Dover?"}, {"role": "assistant", "content": "At 9."}]
    prefixguard.assert_append_only(lambda session_id: chat(example * 2), **RESUMED)


def test_broken_carried_history(prefixguard):
    history = []
    prefixguard.assert_append_only(lambda: chat(history), **RESUMED)


def test_broken_resume_of_only_the_questions(prefixguard, tmp_path):
    def questions(text):
        return json.dumps([message for message in json.loads(text) if message["role"] == "user"])

    prefixguard.assert_append_only(partial(stored, Files(tmp_path), restore=questions), **RESUMED)


# task-order


async def run_tool(call, finished):
    await asyncio.sleep(0)
    finished.append(call)
    return call


async def with_gather(calls, finished):
    await asyncio.gather(*(run_tool(call, finished) for call in calls))


async def with_as_completed(calls, finished):
    for task in asyncio.as_completed([asyncio.create_task(run_tool(c, [])) for c in calls]):
        finished.append(await task)


async def with_task_group(calls, finished):
    async with asyncio.TaskGroup() as group:
        for call in calls:
            group.create_task(run_tool(call, finished))


async def with_anyio(calls, finished):
    async with anyio.create_task_group() as group:
        for call in calls:
            group.start_soon(run_tool, call, finished)


async def with_threads(calls, finished):
    with ThreadPoolExecutor(3) as pool:
        futures = [pool.submit(dict, call) for call in calls]
        finished.extend(future.result() for future in as_completed(futures))


async def with_to_thread(calls, finished):
    await asyncio.gather(*(asyncio.to_thread(finished.append, call) for call in calls))


RUNNERS = [with_gather, with_as_completed, with_task_group, with_anyio]
THREADED = [with_threads, with_to_thread]
PARALLEL = {"turns": 4, "call": NAMES, "grow_to": 1}


def parallel(run, sorts):
    """It stores results in call order. Unless it `sorts`, it first sends them as they finish."""
    history = []

    def results(calls):
        return [{"role": "tool", "tool_call_id": c["id"], "content": "Calm."} for c in calls]

    async def send(text):
        history.append({"role": "user", "content": text})
        history.append(reply := ask(history, tools=TOOLS))
        await run(calls := reply["tool_calls"], finished := [])
        answer = ask(history + results(calls if sorts else finished), tools=TOOLS)
        history.extend([*results(calls), answer])

    return send


@pytest.mark.parametrize("run", THREADED)
def test_broken_race(prefixguard, run):
    """Threads may also finish out of order with no mutation."""
    prefixguard.assert_append_only(partial(parallel, run, sorts=False), **PARALLEL)


@pytest.mark.parametrize("run", RUNNERS)
def test_broken_finishing_order(prefixguard, run):
    prefixguard.assert_append_only(partial(parallel, run, sorts=False), **PARALLEL)


@pytest.mark.parametrize("run", RUNNERS + THREADED)
def test_call_order(prefixguard, run):
    prefixguard.assert_append_only(partial(parallel, run, sorts=True), **PARALLEL)


# row-order


def facts(order):
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.executescript("create table facts (fact); insert into facts values ('a'), ('b')")
        return f"Facts: {database.cursor().execute(f'select fact from facts {order}').fetchall()}"


def test_broken_rows(prefixguard):
    prefixguard.assert_stable(partial(facts, ""), extra_mutations=["row-order"])


def test_rows(prefixguard):
    prefixguard.assert_stable(partial(facts, "order by fact"), extra_mutations=["row-order"])
    prefixguard.assert_stable(partial(facts, ""))


# say= and closing


def test_own_turns_with_a_command(prefixguard):
    def make_agent(session_id):
        send = chat()
        return lambda text: None if text == "/help" else send(text)

    conversation = prefixguard.assert_append_only(make_agent, 6, say=["/help", "Dover?", "When?"])
    asked = [request.prompt.blocks[-1].text for request in conversation.requests]
    assert asked == ["Dover?", "When?"] * 2


def test_broken_command(prefixguard):
    def make_agent():
        send = chat(history := [])
        return lambda text: history[0].update(content="Hm.") if text == "/edit" else send(text)

    prefixguard.assert_append_only(make_agent, 4, say=["Dover?", "When?", "/edit"])


def generator(events):
    events.append("opened")
    yield chat()
    events.append("closed")


async def async_generator(events):
    async with anyio.create_task_group():  # it refuses to be left in another task
        events.append("opened")
        yield chat()
    events.append("closed")


class ClosingAgent:
    def __init__(self, events):
        self.events, self.send = events, chat()

    def __enter__(self):
        self.events.append("opened")
        return self.send

    def __exit__(self, *exc_info):
        self.events.append("closed")


FORMS = {
    "generator": generator,
    "async_generator": async_generator,
    "context": contextlib.contextmanager(generator),
    "async_context": contextlib.asynccontextmanager(async_generator),
    "class": ClosingAgent,
}


@pytest.mark.parametrize("form", FORMS)
def test_closing(prefixguard, form):
    prefixguard.assert_append_only(partial(FORMS[form], events := []), 2, grow_to=1)
    assert events == ["opened", "closed"]


@pytest.mark.parametrize("form", FORMS)
def test_closing_in_a_loop(prefixguard, form):
    make_agent = partial(FORMS[form], events := [])
    asyncio.run(prefixguard.assert_append_only_async(make_agent, 2, grow_to=1))
    assert events == ["opened", "closed"]
