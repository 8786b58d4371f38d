"""A coding agent that tells the model about git in its system prompt."""

import subprocess
import time

MODEL = "claude-sonnet-4-6"
RULES = "You are a coding assistant. Make small changes, and write clean code."
STATUS_TTL_SECONDS = 30


class Agent:
    def __init__(self, client):
        self.client = client
        self.history = []
        self._git_state = None
        self._checked_at = 0.0

    def git_state(self):
        if self._git_state is None or time.monotonic() - self._checked_at > STATUS_TTL_SECONDS:
            command = ["git", "status", "--porcelain"]
            try:
                changes = subprocess.run(command, capture_output=True, timeout=1).stdout
                self._git_state = "dirty" if changes else "clean"
            except subprocess.TimeoutExpired:
                self._git_state = "unknown"
            self._checked_at = time.monotonic()
        return self._git_state

    def send(self, text):
        self.history.append({"role": "user", "content": text})
        reply = self.client.messages.create(
            model=MODEL,
            max_tokens=1024,
            cache_control={"type": "ephemeral"},
            system=f"{RULES}\nGit working tree: {self.git_state()}",
            messages=self.history,
        )
        self.history.append({"role": "assistant", "content": reply.content})
        return reply.content[0].text
