# ruff: noqa: RET504
"""Faults in the tools, the system prompt and the parameters, each with its mended twin."""

import os
import sqlite3
import subprocess
import uuid
from contextlib import closing
from datetime import date, datetime

import openai
from agent import ALL_TOOLS, INSTRUCTIONS, MODEL, Agent, follows, gets
from hypothesis import strategies as st

PORTS = {"Dover", "Calais", "Ostend", "Hull", "Cork", "Brest"}
TENANTS = ["Acme", "Globex", "Initech"]


def read_environment():
    return "Changes: " + subprocess.check_output(["git", "status", "-s"], text=True)


def asking(question):
    return {"model": MODEL, "max_tokens": 9, "messages": [{"role": "user", "content": question}]}


@gets("clock-in-prefix")
class Clock(Agent):
    def prepare(self, request, history):
        request["system"] = f"{INSTRUCTIONS} It is {datetime.now():%H:%M}."


@follows("clock-in-prefix")
class ClockInTheTurn(Agent):
    def begin_turn(self, history, text):
        system = f"{INSTRUCTIONS} Today is {date.today()}."
        text = f"[{datetime.now():%H:%M}] {text}"
        history.append({"role": "user", "content": text})
        self.system = system


@gets("id-in-prefix")
class RequestId(Agent):
    def prepare(self, request, history):
        request["system"] = f"Trace {uuid.uuid4()}. {INSTRUCTIONS}"


@follows("id-in-prefix")
class IdInMetadata(Agent):
    def prepare(self, request, history):
        request_id = str(uuid.uuid4())
        request["system"] = INSTRUCTIONS
        request["metadata"] = {"user_id": request_id}


@gets("env-in-prefix")
class GitStatus(Agent):
    def begin_turn(self, history, text):
        self.system = f"{INSTRUCTIONS} {read_environment()}"
        super().begin_turn(history, text)


@gets("snapshot-first", stable_across="turns")
class SnapshotFirst(Agent):
    def __init__(self):
        super().__init__()
        self.system = f"{read_environment()} {INSTRUCTIONS}"


@follows("env-in-prefix", stable_across="turns")
class Snapshot(Agent):
    def __init__(self):
        super().__init__()
        snapshot = read_environment()  # once, when the conversation starts
        shared = {"type": "text", "text": INSTRUCTIONS, "cache_control": {"type": "ephemeral"}}
        system = [shared, {"type": "text", "text": snapshot}]
        self.system = system


@follows("snapshot-first", stable_across="turns")
class SnapshotBehind(Snapshot):
    pass


def port_database():
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE ports (id INTEGER PRIMARY KEY, name)")
    database.executemany("INSERT INTO ports (name) VALUES (?)", zip(sorted(PORTS)))
    return closing(database)


@gets("row-order", "assert_stable", extra_mutations=["row-order"])
def rows_as_stored():
    with port_database() as database:
        rows = database.execute("SELECT name FROM ports").fetchall()  # blamed: rows_as_stored
    return f"{INSTRUCTIONS} Ports: {rows}"


@follows("row-order", "assert_stable", extra_mutations=["row-order"])
def rows_in_order():
    with port_database() as database:
        rows = database.execute("SELECT name FROM ports ORDER BY id").fetchall()
    system = f"{INSTRUCTIONS} Ports: {rows}"
    return system


@gets("state-in-system")
class Counter(Agent):
    def prepare(self, request, history):
        request["system"] = f"Hints left: {99 - self.turn}. {INSTRUCTIONS}"


@follows("state-in-system")
class StateInTheTurn(Agent):
    def begin_turn(self, history, text):
        state = f"Hints left: {99 - self.turn}"
        text = f"<state>{state}</state> {text}"
        history.append({"role": "user", "content": text})


@gets("system-hoisted")
class NoticeHoisted(Agent):
    def prepare(self, request, history):
        request["system"] = INSTRUCTIONS + "\nThe pier is closed." * (self.turn >= 3)


@follows("system-hoisted")
class NoticeInTheTurn(Agent):
    def begin_turn(self, history, text):
        if notice := "The pier is closed." * (self.turn == 3):
            text = f"<notice>{notice}</notice> {text}"
        history.append({"role": "user", "content": text})


@gets("set-order", "assert_stable")
def joins_a_set():
    return f"{INSTRUCTIONS} Ports: {', '.join(PORTS)}"


@follows("set-order", "assert_stable")
def sorts_the_set(ports=PORTS):
    names = ", ".join(sorted(ports))
    system = f"{INSTRUCTIONS} Ports: {names}"
    return system


@gets("listing-order", "assert_stable")
def joins_a_listing(folder="timetables"):
    return f"{INSTRUCTIONS} Files: {', '.join(os.listdir(folder))}"


@follows("listing-order", "assert_stable")
def sorts_the_listing(folder="timetables"):
    names = ", ".join(sorted(os.listdir(folder)))
    system = f"{INSTRUCTIONS} Files: {names}"
    return system


@gets("item-order")
class RowsAsTheyCome(Agent):
    def arriving(self, items):
        return items if self.turn < 3 else items[::-1]

    def rows(self):
        return self.arriving([{"id": port, "text": f" {port} is open."} for port in sorted(PORTS)])

    def prepare(self, request, history):
        request["system"] = INSTRUCTIONS + " ".join(row["text"] for row in self.rows())


@follows("item-order")
class RowsSorted(RowsAsTheyCome):
    def prepare(self, request, history):
        rows = self.rows()
        rows = sorted(rows, key=lambda row: row["id"])
        system = INSTRUCTIONS + " ".join(row["text"] for row in rows)
        request["system"] = system


@gets("tool-order")
class ToolsAsTheyCome(RowsAsTheyCome):
    def prepare(self, request, history):
        request["tools"] = self.arriving(ALL_TOOLS)


@follows("tool-order")
class ToolsSorted(RowsAsTheyCome):
    def prepare(self, request, history):
        servers = self.arriving([[tool] for tool in ALL_TOOLS])
        tools = [tool for server in servers for tool in server]
        request["tools"] = sorted(tools, key=lambda tool: tool["name"])


@gets("key-order")
class KeysAsTheyCome(RowsAsTheyCome):
    def fields(self):
        return {name: {"type": "string"} for name in self.arriving(["port", "day"])}

    def prepare(self, request, history):
        schema = {"type": "object", "properties": self.fields()}
        request["tools"] = [{"name": "wind", "input_schema": schema}]


@follows("key-order")
class KeysSorted(KeysAsTheyCome):
    def prepare(self, request, history):
        fields, tool = self.fields(), {"name": "wind"}
        properties = {name: fields[name] for name in sorted(fields)}
        tool["input_schema"] = {"type": "object", "properties": properties}
        request["tools"] = [tool]


@gets("volatile-tool-def")
class LiveToolText(Agent):
    def prepare(self, request, history):
        request["tools"] = [{**ALL_TOOLS[1], "description": f"Free rooms: {99 - self.turn}"}]


@follows("volatile-tool-def")
class LiveToolResult(Agent):
    def prepare(self, request, history):
        request["tools"] = [tool := dict(ALL_TOOLS[1])]
        tool["description"] = "Book a room. The result lists the free rooms."

    def result(self, call):
        free_rooms = 99 - self.turn
        result = f"Booked. Free rooms: {free_rooms}"
        return result


@gets("tool-set-change")
class ToolWithdrawn(Agent):
    def prepare(self, request, history):
        request["tools"] = ALL_TOOLS if self.turn < 3 else ALL_TOOLS[1:]  # blamed: ToolWithdrawn


@follows("tool-set-change")
class CallRefused(Agent):
    def prepare(self, request, history):
        request["tools"] = ALL_TOOLS

    def result(self, call):
        allowed, run_tool = ["wind"] * (self.turn < 3), super().result
        result = run_tool(call) if call["name"] in allowed else "Not available now."
        return result


@gets("param-change")
class ThinksOnlyWhenAsked(Agent):
    def prepare(self, request, history):
        if isinstance(history[-1]["content"], str):
            request["thinking"] = {"type": "adaptive"}


@follows("param-change")
class AlwaysThinks(Agent):
    def prepare(self, request, history):
        SETTINGS = {"model": MODEL, "thinking": {"type": "adaptive"}}
        request.update(SETTINGS)  # on every call, also after a tool result


class Chat:
    client = openai.OpenAI(api_key="key")
    model = "gpt-5"

    def __init__(self):
        self.history = [{"role": "system", "content": INSTRUCTIONS}]

    def begin_turn(self, history, text):
        history.append({"role": "user", "content": text})

    def prepare(self, request, history):
        """Change the request before it is sent."""

    def __call__(self, text):
        self.begin_turn(self.history, text)
        request = {"model": self.model, "messages": self.history}
        self.prepare(request, self.history)
        reply = self.client.chat.completions.create(**request)
        self.history.append({"role": "assistant", "content": reply.choices[0].message.content})


@gets("cache-key-churn", call=())
class NewCacheKey(Chat):
    def prepare(self, request, history):
        request["prompt_cache_key"] = uuid.uuid4().hex


@follows("cache-key-churn", call=())
class OneCacheKey(Chat):
    def prepare(self, request, history):
        CACHE_KEY = "support-agent"  # or one for each tenant
        request["prompt_cache_key"] = CACHE_KEY


@gets("input-in-prefix", "assert_stable", inputs=st.integers())
def context_in_the_system(number):
    return {**asking(f"Is {number} late?"), "system": f"{INSTRUCTIONS} Ferry {number}."}


@follows("input-in-prefix", "assert_stable", inputs=st.integers())
def context_in_the_question(number):
    request, context, question = asking(""), f"Ferry {number}.", "Is it late?"
    request["system"] = INSTRUCTIONS
    request["messages"] = [{"role": "user", "content": f"{context} {question}"}]
    return request


@gets("shared-first", "assert_shared", values=TENANTS)
def tenant_first(tenant):
    system = f"You work for {tenant}. {INSTRUCTIONS}"
    return {**asking("Hello."), "system": system, "cache_control": {"type": "ephemeral"}}


@follows("shared-first", "assert_shared", values=TENANTS)
def tenant_behind(tenant):
    request = {**asking("Hello."), "cache_control": {"type": "ephemeral"}}
    shared = {"type": "text", "text": INSTRUCTIONS, "cache_control": {"type": "ephemeral"}}
    request["system"] = [shared, {"type": "text", "text": f"You work for {tenant}."}]
    return request


@gets("marker-on-shared", "assert_shared", values=TENANTS)
def marks_only_the_question(question):
    return {**asking(question), "system": INSTRUCTIONS, "cache_control": {"type": "ephemeral"}}


@gets("no-marker", "assert_shared", values=TENANTS)
def marks_no_part_of_a_single_call(question):
    return {**asking(question), "system": INSTRUCTIONS}


@follows("no-marker", "assert_shared", values=TENANTS)
def marks_the_shared_part_of_a_single_call(question):
    return marks_the_instructions(question)


@follows("marker-on-shared", "assert_shared", values=TENANTS)
def marks_the_instructions(question):
    request = asking(question)
    shared = {"type": "text", "text": INSTRUCTIONS, "cache_control": {"type": "ephemeral"}}
    request["system"] = [shared]
    return request
