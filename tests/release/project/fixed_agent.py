"""The same agent with git state as a tool: results join the history, and the prefix stays put."""

import subprocess

MODEL = "claude-sonnet-4-6"
RULES = "You are a coding assistant. Make small changes, and write clean code."
TOOLS = [
    {
        "name": "git_status",
        "description": "Say whether the working tree is clean or dirty.",
        "input_schema": {"type": "object", "properties": {}},
    }
]


def git_status():
    command = ["git", "status", "--porcelain"]
    try:
        changes = subprocess.run(command, capture_output=True, timeout=1).stdout
    except subprocess.TimeoutExpired:
        return "unknown"
    return "dirty" if changes else "clean"


class Agent:
    def __init__(self, client):
        self.client = client
        self.history = []

    def send(self, text):
        content = text
        while content:
            self.history.append({"role": "user", "content": content})
            reply = self.client.messages.create(
                model=MODEL,
                max_tokens=1024,
                cache_control={"type": "ephemeral"},
                tools=TOOLS,
                system=RULES,
                messages=self.history,
            )
            self.history.append({"role": "assistant", "content": reply.content})
            content = [
                {"type": "tool_result", "tool_use_id": block.id, "content": git_status()}
                for block in reply.content
                if block.type == "tool_use"
            ]
        return reply.content[0].text
