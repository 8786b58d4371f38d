"""An agent as a user of the first release had it, with faults that its baseline excuses."""

import os
import subprocess
import uuid
from datetime import datetime

RULES = "You sell ferry tickets.\n" + "Answer from the timetable, and be brief. " * 200
SCHEMA = {"type": "object", "properties": {"port": {"type": "string"}}}
TOOLS = [{"name": "search", "description": "Find a crossing.", "input_schema": SCHEMA}]


def build_system_prompt(store, question):
    status = subprocess.check_output(["git", "status"], text=True)
    ports = ", ".join({"Dover", "Calais"})
    return (
        f"It is {datetime.now()} in session {uuid.uuid4()} of worker {os.getpid()}. "
        f"You serve {ports}. {status} You know {store.search_memories(question)}."
    )


def ask(client, store, history, question):
    history.append({"role": "user", "content": question})
    system = build_system_prompt(store, question)
    return client.messages.create(model="claude-sonnet-4-6", system=system, messages=history)
