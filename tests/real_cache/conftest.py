"""llama.cpp's server on loopback, whose prefix cache is real."""

import json
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import openai
import pytest
from tiny_model import CONTEXT, write_model

SLOTS = 2
START_SECONDS = 120


def find_or_install_server():
    if found := shutil.which("llama-server"):
        return found
    prefix = Path(sys.prefix, "llama.cpp")
    program = prefix / "bin" / "llama-server"
    if not program.exists():
        if not shutil.which("micromamba"):
            pytest.exit("Put llama.cpp's llama-server on PATH, or micromamba to install it.", 2)
        build = "llama.cpp=*=cpu*" if sys.platform == "linux" else "llama.cpp"
        create = ["micromamba", "create", "--yes", "--quiet", "--prefix", prefix]
        subprocess.run([*create, "--override-channels", "-c", "conda-forge", build], check=True)
    return program


class Server:
    def __init__(self, url):
        self.http = httpx.Client(base_url=url, trust_env=False, timeout=60)
        self.client = openai.OpenAI(
            base_url=f"{url}/v1",
            api_key="unused",
            http_client=openai.DefaultHttpxClient(trust_env=False),
        )

    def is_ready(self):
        try:
            return self.http.get("/health").is_success
        except httpx.TransportError:
            return False

    def send(self, request, slot=0):
        """Return the body that the SDK sent, and the server's usage."""
        answer = self.client.chat.completions.with_raw_response.create(
            model="tiny", max_tokens=1, temperature=0, extra_body={"id_slot": slot}, **request
        )
        return json.loads(answer.http_request.content), answer.parse().usage

    def count_tokens(self, text):
        return len(self.http.post("/tokenize", json={"content": text}).json()["tokens"])

    def render(self, request):
        return self.http.post("/apply-template", json=request).json()["prompt"]

    def clear_cache(self):
        """A slot holds only its latest prompt."""
        for slot in range(SLOTS):
            body = {"prompt": "x", "n_predict": 1, "id_slot": slot}
            self.http.post("/completion", json=body).raise_for_status()


@pytest.fixture(scope="session")
def running_server(tmp_path_factory):
    program, folder = find_or_install_server(), tmp_path_factory.mktemp("llama")
    write_model(folder / "tiny.gguf")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = (
        f"--model tiny.gguf --host 127.0.0.1 --port {port} --offline --no-webui --threads 1 "
        f"--ctx-size {SLOTS * CONTEXT} --parallel {SLOTS} --cache-ram 0 --jinja --skip-chat-parsing"
    )
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen([program, *options.split()], cwd=folder, stdout=log, stderr=log)
    try:
        server, deadline = Server(f"http://127.0.0.1:{port}"), time.monotonic() + START_SECONDS
        while not server.is_ready():
            if process.poll() is not None or time.monotonic() > deadline:
                pytest.exit(f"llama-server did not start:\n{(folder / 'log').read_text()}", 2)
            time.sleep(0.1)
        yield server
    finally:
        process.kill()
        process.wait()


@pytest.fixture
def server(running_server):
    running_server.clear_cache()
    return running_server
