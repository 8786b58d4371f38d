"""Each row of the verdict table, with a near miss on either side, through both kinds of check."""

import base64
import socket

import httpx
import pytest

_silent = socket.socket()
_silent.bind(("127.0.0.1", 0))
URL = f"http://127.0.0.1:{_silent.getsockname()[1]}"
CLIENT = httpx.Client(base_url=URL)
CLAUDE, MARK, TURNS = "claude-sonnet-4-6", {"type": "ephemeral"}, 9


def prose(topic, lines=150):
    return "".join(f"Keep {topic} rule {n} of {topic} in {topic} mind.\n" for n in range(lines))


RULES, METHOD = prose("harbour"), "".join(f"Weigh the {n}th source twice. " for n in range(250))
TOOLS = [{"name": name, "input_schema": {"type": "object"}} for name in ("dock", "sail")]


def said(role, text):
    return {"role": role, "content": [{"type": "text", "text": text}]}


def ask(messages, system=RULES, model=CLAUDE, mark=MARK, **more):
    body = {"model": model, "system": system, "messages": messages, **more}
    body |= {"cache_control": mark} if mark else {}
    return CLIENT.post("/v1/messages", json=body).json()["content"]


def chat(call=lambda history, turn: ask(history), after=lambda history, turn: None):
    def make_agent():
        history, turns = [], []

        def send(text):
            turns.append(text)
            history.append(said("user", f"{text}\n{prose(f'cargo{len(turns)}', 20)}"))
            history.append({"role": "assistant", "content": call(history, len(turns))})
            after(history, len(turns))

        return send

    return make_agent


def gateway(model):
    def call(history, turn):
        body = {"model": model, "messages": [said("system", RULES), *history]}
        answer = CLIENT.post("/v1/chat/completions", json=body).json()
        return [{"type": "text", "text": answer["choices"][0]["message"]["content"]}]

    return chat(call)


def marked_at(position):
    def call(history, turn):
        messages, index = list(history), position(history)
        block = {**history[index]["content"][0], "cache_control": MARK}
        messages[index] = {"role": "user", "content": [block]}
        return ask(messages, mark=None)

    return chat(call)


def lifetimes(first, later):
    return chat(lambda h, turn: ask(h, mark={**MARK, "ttl": first if turn < 3 else later}))


def side_call(system):
    return chat(after=lambda h, turn: ask([said("user", f"Check {turn}.")], **system(turn)))


def cached(text):
    return {"system": [{"type": "text", "text": text, "cache_control": MARK}], "mark": None}


def fork(every=3, **changes):
    def review(history, turn):
        if turn % every == 0:
            ask([*history, said("user", "Review the above.")], **{"tools": TOOLS, **changes})

    return chat(lambda history, turn: ask(history, tools=TOOLS), review)


def switches_model_last(history, turn):
    return ask(history, model=CLAUDE if turn < TURNS else "claude-opus-4-1", tools=TOOLS)


def handoff(system):
    return chat(lambda history, turn: ask(history, RULES if turn < 4 else system))


def evicts(count, turns):
    def evict(history, turn):
        del history[: count if turn in turns else 0]

    return chat(after=evict)


def compacts(history, turn):
    if turn == 6:
        notes = ask([*history, said("user", "Sum up.")], "Condense what you are given.")
        history[:] = [said("user", f"Notes: {notes[0]['text']}")]


def shows_images(keeps):
    def call(history, turn):
        for message in () if keeps else history:
            del message["content"][1:]
        if turn >= 3:
            data = base64.b64encode(bytes([turn]) * 60).decode()
            source = {"type": "base64", "media_type": "image/png", "data": data}
            history[-1]["content"].append({"type": "image", "source": source})
        return ask(history)

    return chat(call)


def thinks(store):
    thinking = {"type": "enabled", "budget_tokens": 1024}
    return chat(lambda history, turn: list(map(store, ask(history, thinking=thinking))))


def reworded(block):
    return {**block, "thinking": "In short, yes."} if "thinking" in block else block


def edits_newest(history, turn):
    if turn == 4:
        history[-2] = said("user", history[-2]["content"][0]["text"] + " (answered)")


EDITED, HEAD, MARKS = "history-rewritten", "system-changed", "breakpoint"
CASES = {
    "no-breakpoint": (chat(lambda h, turn: ask(h, mark=None)), MARKS, {}),
    "caches-by-itself": (chat(lambda h, turn: ask(h, model="deepseek-chat", mark=None)), "", {}),
    "claude-at-gateway": (gateway("anthropic/claude-sonnet-4.6"), MARKS, {}),
    "gpt-at-gateway": (gateway("openai/gpt-5"), "", {}),
    "breakpoint-stops": (marked_at(lambda history: min(len(history) - 1, 2)), MARKS, {}),
    "breakpoint-moves": (marked_at(lambda history: -1), "", {}),
    "lifetime-falls": (lifetimes("1h", "5m"), MARKS, {}),
    "lifetime-rises": (lifetimes("5m", "1h"), "", {}),
    "side-call-changes": (side_call(lambda n: cached(f"Check {n}. {METHOD}")), HEAD, {}),
    "side-call-stable": (side_call(lambda n: cached(METHOD)), "", {}),
    "side-call-short": (side_call(lambda n: cached(f"Give chat {n} a title.")), "", {}),
    "side-call-unread": (side_call(lambda n: {"system": METHOD}), MARKS, {}),
    "fork-fewer-tools": (fork(tools=TOOLS[:1]), "tools-changed", {}),
    "fork-other-choice": (fork(tool_choice={"type": "none"}), "params-changed", {}),
    "fork-alike": (fork(), "", {}),
    "fork-other-model": (fork(model="claude-opus-4-1", tools=[]), "", {}),
    "lone-fork-other-model": (fork(TURNS, model="claude-opus-4-1", tools=[]), "", {}),
    "last-turn-other-model": (chat(switches_model_last), "model-changed", {}),
    "judge": (fork(system=METHOD, tools=[]), "", {}),
    "handoff": (handoff(METHOD), "", {}),
    "handoff-shares-a-third": (handoff(prose("harbour", 50) + METHOD), "", {}),
    "handoff-shares-most": (handoff(METHOD[:900] + RULES), HEAD, {}),
    "batch": (evicts(10, {6}), "", {}),
    "batch-too-small": (evicts(2, {6}), EDITED, {}),
    "batch-cut-again": (evicts(6, {5, 6}), EDITED, {}),
    "batch-not-kept": (chat(lambda h, turn: ask(h[10:] if turn == 7 else h)), EDITED, {}),
    "batch-as-stated": (evicts(2, {6}), "", {"clear_at_least": 100}),
    "batch-under-stated": (evicts(10, {6}), EDITED, {"clear_at_least": 50_000}),
    "compaction": (chat(after=compacts), "", {}),
    "first-image": (shows_images(keeps=True), "", {}),
    "images-dropped": (shows_images(keeps=False), EDITED, {}),
    "reasoning-reworded": (thinks(reworded), EDITED, {}),
    "reasoning-kept": (thinks(dict), "", {}),
    "loss-within-limit": (chat(after=edits_newest), "", {"max_lost_tokens": 1500}),
    "loss-over-limit": (chat(after=edits_newest), EDITED, {"max_lost_tokens": 50}),
}


@pytest.mark.parametrize("name", CASES)
def test_conversation(prefixguard, name):
    make_agent, _, options = CASES[name]
    prefixguard.assert_append_only(make_agent, TURNS, max_input_tokens=10**6, **options)


def marked(name):
    return pytest.param(name, marks=pytest.mark.prefixguard(fake=True, **CASES[name][2]))


@pytest.mark.parametrize("name", [marked(name) for name in CASES])
def test_marker(name):
    send = CASES[name][0]()
    for turn in range(TURNS):
        send(f"What about berth {turn}?")
