"""Keep a program that we cannot capture from the providers, by what it is given at its start.

A detour is a URL on our server that spells out the URL it stands for:
`http://127.0.0.1:4321/prefixguard/https/api.anthropic.com/v1/messages`.
"""

import json
import os
import re
import sys
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import urlsplit

from pytest_prefixguard.capture.calls import is_model_path, origin_of
from pytest_prefixguard.capture.launches import Launch
from pytest_prefixguard.capture.placeholder_keys import PLACEHOLDER
from pytest_prefixguard.capture.subprocesses.bootstrap import STARTUP_FOLDER, is_this_python

_CHANGES = "PREFIXGUARD_REDIRECTED"
_DETOUR = re.compile(r"http://127\.0\.0\.1:\d+/prefixguard/(https?)/")
_URL = re.compile(r"https?://[^\s\"'`<>\\;|&(),]+")
_PROVIDER = (
    r"(?:\w+_)?(?:ANTHROPIC|CLAUDE|OPENAI|AZURE|GEMINI|GOOGLE|VERTEX\w*|BEDROCK|COHERE|CO|MISTRAL"
    r"|GROQ|XAI|DEEPSEEK|OPENROUTER|TOGETHER\w*|FIREWORKS|PERPLEXITY\w*|CEREBRAS|SAMBANOVA|NVIDIA"
    r"|MOONSHOT|DASHSCOPE|DEEPINFRA|VOYAGE|REPLICATE|HF|HUGGINGFACE\w*|OLLAMA|LITELLM|PORTKEY"
    r"|AI_GATEWAY|LLM)_(?:\w+_)?"
)
_KEY = re.compile(
    rf"{_PROVIDER}(?:KEY|TOKEN)|AWS_(?:ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN|BEARER_\w+)"
)
_BASE_URL = re.compile(rf"{_PROVIDER}(?:BASE_URL|API_BASE|API_URL|ENDPOINT|HOST)")
_DEFAULT_BASE_URLS = {
    "ANTHROPIC_BASE_URL": "https://api.anthropic.com",
    "OPENAI_BASE_URL": "https://api.openai.com/v1",
    "GOOGLE_GEMINI_BASE_URL": "https://generativelanguage.googleapis.com",
    "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": "https://bedrock-runtime.us-east-1.amazonaws.com",
}


def redirect(launch: Launch, port: int, model_origins: Collection[str]) -> None:
    server = f"http://127.0.0.1:{port}"
    detour = f"{server}/prefixguard/"

    def with_detours(text: str, *, always: bool = False) -> str:
        def replace(found: re.Match[str]) -> str:
            url = without_detours(found[0])
            is_wanted = always or url != found[0] or _leads_to_model(url, model_origins)
            return detour + url.replace("://", "/", 1) if is_wanted else url

        return _URL.sub(replace, text)

    environment = launch.environment
    environment |= {n: PLACEHOLDER for n, key in environment.items() if key and _KEY.fullmatch(n)}
    wanted = {
        name: with_detours(value, always=name in _DEFAULT_BASE_URLS or bool(_BASE_URL.match(name)))
        for name, value in (_DEFAULT_BASE_URLS | environment).items()
        if not name.startswith("PREFIXGUARD_")
    }
    proxies = {"http_proxy": server, "https_proxy": server, "all_proxy": server, "no_proxy": ""}
    wanted |= {name.upper(): value for name, value in proxies.items()}
    if os.name != "nt":  # where the two spellings are two variables
        wanted |= proxies
    preload = json.dumps(str(STARTUP_FOLDER / "node_fetch.cjs"), ensure_ascii=False)
    wanted["NODE_OPTIONS"] = f"--require {preload} {environment.get('NODE_OPTIONS', '')}".strip()
    changes = {
        n: (environment.get(n), new) for n, new in wanted.items() if environment.get(n) != new
    }
    environment |= wanted | {_CHANGES: json.dumps(changes), "PREFIXGUARD_DETOUR": detour}
    if not is_this_python(launch):
        launch.words = [with_detours(word) for word in launch.words]


def without_detours(text: str) -> str:
    return _DETOUR.sub(r"\1://", text)


def undo_in_this_process() -> None:
    """Restore the environment variables that were redirected.

    A captured Python needs no detours, and libraries behave differently off the usual host.
    """
    for name, (before, after) in json.loads(os.environ.pop(_CHANGES, "{}")).items():
        if os.environ.get(name) != after:
            continue  # a script on the way here has set it anew
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before
    os.environ.update({n: without_detours(v) for n, v in os.environ.items() if _DETOUR.search(v)})
    sys.argv[:] = map(without_detours, sys.argv)


def _leads_to_model(url: str, model_origins: Collection[str]) -> bool:
    with suppress(ValueError):  # text that only looks like a URL
        return origin_of(url) in model_origins or is_model_path(urlsplit(url).path)
    return False
