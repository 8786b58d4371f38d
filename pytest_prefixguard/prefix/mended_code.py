"""A few lines of code for each piece of advice, as a failure shows them.

Each stands, line for line, in the mended example of `manual/fault_texts/`.
"""

_STORE_THE_TURN = 'history.append({"role": "user", "content": text})'
_MARK = '{"type": "ephemeral"}'
_SHARED_BLOCK = f'shared = {{"type": "text", "text": INSTRUCTIONS, "cache_control": {_MARK}}}'
_KEEP_TWO_TURNS = (
    "if len(str(history)) > limit:  # well over the size of the system prompt",
    '    asked = [i for i, m in enumerate(history) if m["role"] == "user"]',
    '    starts = [i for i in asked if isinstance(history[i]["content"], str)]',
    "    del history[: starts[-2]]  # keep two whole turns",
)

MENDED_CODE: dict[str, tuple[str, ...]] = {
    "clock-in-prefix": (
        'system = f"{INSTRUCTIONS} Today is {date.today()}."',
        'text = f"[{datetime.now():%H:%M}] {text}"',
        _STORE_THE_TURN,
    ),
    "id-in-prefix": (
        'request["system"] = INSTRUCTIONS',
        'request["metadata"] = {"user_id": request_id}',
    ),
    "env-in-prefix": (
        "snapshot = read_environment()  # once, when the conversation starts",
        _SHARED_BLOCK,
        'system = [shared, {"type": "text", "text": snapshot}]',
    ),
    "state-in-system": ('text = f"<state>{state}</state> {text}"', _STORE_THE_TURN),
    "set-order": (
        'names = ", ".join(sorted(ports))',
        'system = f"{INSTRUCTIONS} Ports: {names}"',
    ),
    "listing-order": (
        'names = ", ".join(sorted(os.listdir(folder)))',
        'system = f"{INSTRUCTIONS} Files: {names}"',
    ),
    "row-order": (
        'rows = database.execute("SELECT name FROM ports ORDER BY id").fetchall()',
        'system = f"{INSTRUCTIONS} Ports: {rows}"',
    ),
    "resume-drift": (
        'store.write_text(json.dumps({"system": system, "history": history}))  # after each turn',
        "saved = json.loads(store.read_text())  # on a resume; build and trim nothing anew",
        'system, history = saved["system"], saved["history"]',
    ),
    "tool-order": (
        "tools = [tool for server in servers for tool in server]",
        'request["tools"] = sorted(tools, key=lambda tool: tool["name"])',
    ),
    "result-order": (
        "results = await asyncio.gather(*(run_tool(call) for call in calls))",
        'history.append({"role": "user", "content": results})  # and never reorder them',
    ),
    "volatile-tool-def": (
        'tool["description"] = "Book a room. The result lists the free rooms."',
        'result = f"Booked. Free rooms: {free_rooms}"',
    ),
    "sliding-window": _KEEP_TWO_TURNS,
    "history-rewrite": (
        'whole = [result for result in results if result["content"] != "[cleared]"]',
        "if len(whole) > 10 and len(str(whole)) > limit:",
        "    for result in whole[:-2]:",
        '        result["content"] = "[cleared]"',
    ),
    "cache-key-churn": (
        'CACHE_KEY = "support-agent"  # or one for each tenant',
        'request["prompt_cache_key"] = CACHE_KEY',
    ),
    "param-change": (
        'SETTINGS = {"model": MODEL, "thinking": {"type": "adaptive"}}',
        "request.update(SETTINGS)  # on every call, also after a tool result",
    ),
    "key-order": (
        "properties = {name: fields[name] for name in sorted(fields)}",
        'tool["input_schema"] = {"type": "object", "properties": properties}',
    ),
    "tool-set-change": (
        'request["tools"] = ALL_TOOLS',
        'result = run_tool(call) if call["name"] in allowed else "Not available now."',
    ),
    "system-hoisted": ('text = f"<notice>{notice}</notice> {text}"', _STORE_THE_TURN),
    "unpersisted-context": (
        'text = f"{text} <context>{context}</context>"',
        _STORE_THE_TURN,
        'request["messages"] = history',
    ),
    "marker-on-volatile": (
        "messages = copy.deepcopy(history)",
        f'messages[-1]["content"][-1]["cache_control"] = {_MARK}',
        'messages.append({"role": "user", "content": hint})  # behind the breakpoint',
    ),
    "marker-missing": (
        "messages = copy.deepcopy(history)  # on each call, also after a tool result",
        f'messages[-1]["content"][-1]["cache_control"] = {_MARK}',
    ),
    "marker-invalid": (
        "messages = copy.deepcopy(history)  # the stored history has no breakpoints",
        f'messages[-1]["content"][-1]["cache_control"] = {_MARK}',
    ),
    "lookback-overrun": (
        "messages = copy.deepcopy(history)",
        "for index in (previous_length - 1, -1):",
        f'    messages[index]["content"][-1]["cache_control"] = {_MARK}',
    ),
    "shape-flip": (
        'content = [{"type": "text", "text": text}]  # with or without a breakpoint',
        'history.append({"role": "user", "content": content})',
    ),
    "reasoning-dropped": (
        "blocks = [block.model_dump(exclude_none=True) for block in reply.content]",
        'history.append({"role": "assistant", "content": blocks})  # thinking included',
    ),
    "json-reserialised": (
        "stored = json.dumps(history)  # no sort_keys; a text column, not jsonb",
        "history = json.loads(stored)  # a call's arguments stay as they came",
    ),
    "no-marker": (
        _SHARED_BLOCK,
        'request["system"] = [shared]',
        "messages = copy.deepcopy(history)  # in a conversation, on each call",
        f'messages[-1]["content"][-1]["cache_control"] = {_MARK}',
    ),
    "expired": (
        "# A write for an hour costs twice the input price, rather than 1.25 times.",
        'request["cache_control"] = {"type": "ephemeral", "ttl": "1h"}',
    ),
    "input-in-prefix": (
        'request["system"] = INSTRUCTIONS',
        'request["messages"] = [{"role": "user", "content": f"{context} {question}"}]',
    ),
    "token-limit": _KEEP_TWO_TURNS,
    "replay-ids": (
        "link = sign(photo)  # once, when the message is made",
        'history.append({"role": "user", "content": f"{text} {link}"})',
    ),
    "item-order": (
        'rows = sorted(rows, key=lambda row: row["id"])',
        'system = INSTRUCTIONS + " ".join(row["text"] for row in rows)',
    ),
    "state-ahead-of-history": (
        'text = f"<state>{state}</state> {text}"',
        _STORE_THE_TURN,
        'request["messages"] = history',
    ),
    "fork-differs": (
        'ask = {"role": "user", "content": "Sum this up. Call no tool."}',
        'fork = {**request, "messages": [*request["messages"], ask]}',
    ),
    "first-image": (
        "if len(images) > 6:",
        "    for image in images[:-1]:  # the newest one stays",
        "        image.clear()",
        '        image.update(type="text", text="[image removed]")',
    ),
    "marker-lifetime": (
        'BREAKPOINT = {"type": "ephemeral", "ttl": "1h"}  # for every call',
        'messages[-1]["content"][-1]["cache_control"] = BREAKPOINT',
    ),
    "marker-on-shared": (_SHARED_BLOCK, 'request["system"] = [shared]'),
    "shared-first": (
        _SHARED_BLOCK,
        'request["system"] = [shared, {"type": "text", "text": f"You work for {tenant}."}]',
    ),
    "snapshot-first": (_SHARED_BLOCK, 'system = [shared, {"type": "text", "text": snapshot}]'),
}
