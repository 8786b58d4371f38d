"""A client of the counting server, which answers "real" to everything."""

import json
import os
import urllib.request


def url(path="/v1/messages"):
    return os.environ["MODEL_URL"] + path


def body(system="Be brief."):
    messages = [{"role": "user", "content": "Hi"}]
    return {"model": "claude-sonnet-4-5", "max_tokens": 5, "system": system, "messages": messages}


def post(request, path="/v1/messages"):
    with urllib.request.urlopen(url(path), json.dumps(request).encode()) as response:
        return json.load(response)["content"]


def ask(system="Be brief."):
    return post(body(system))[0]["text"]


def agent(tool):
    """An agent that offers one tool, named "work"."""
    request = body() | {"messages": [], "tools": [{"name": "work", "input_schema": {}}]}
    request["cache_control"] = {"type": "ephemeral"}

    def send(content):
        request["messages"].append({"role": "user", "content": content})
        reply = post(request)
        request["messages"].append({"role": "assistant", "content": reply})
        for call in (block for block in reply if block["type"] == "tool_use"):
            tool()
            send([{"type": "tool_result", "tool_use_id": call["id"], "content": "Done."}])

    return send
