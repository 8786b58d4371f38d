"""Brotli is not a dependency. It is read with the library that the user's HTTP client has."""

import json
import sys
from types import SimpleNamespace

import brotli
import pytest
import yaml

from pytest_prefixguard.capture.body_encoding import decoded
from pytest_prefixguard.providers import brotli_bodies

REQUEST = {"model": "claude-sonnet-4-6", "messages": [{"role": "user", "content": "Hello."}]}
RESPONSE = json.dumps({"content": "Hello. " * 20, "usage": {"input_tokens": 1234}}).encode()


class DecompressorBeforeLimits:
    def process(self, data):
        return brotli.decompress(data)


OLD_BROTLI = SimpleNamespace(Decompressor=DecompressorBeforeLimits, error=brotli.error)


@pytest.fixture
def install(monkeypatch):
    def only(**modules):
        for name in ("brotli", "brotlicffi"):
            monkeypatch.setitem(sys.modules, name, modules.get(name))
        brotli_bodies._library.cache_clear()

    yield only
    brotli_bodies._library.cache_clear()


@pytest.fixture
def cassette(tmp_path):
    def write(body):
        url = "https://models.invalid/v1/messages"
        exchange = {
            "request": {"method": "POST", "uri": url, "body": json.dumps(REQUEST)},
            "response": {"status": {"code": 200}, "body": {"string": body}},
        }
        (tmp_path / "calls.yaml").write_text(yaml.dump({"interactions": [exchange]}))
        return "calls.yaml"

    return write


@pytest.mark.parametrize("name", ["brotli", "brotlicffi"])
def test_a_cassette_is_read_with_either_library(install, cassette, report, name):
    install(**{name: brotli})
    assert report("analyze", cassette(brotli.compress(RESPONSE)))["summary"]["input_tokens"] == 1234


@pytest.mark.parametrize("modules", [{}, {"brotli": OLD_BROTLI}], ids=["none", "too old"])
def test_without_a_library_the_request_is_read_and_the_user_told(install, cassette, run, modules):
    install(**modules)
    ran = run("analyze", cassette(brotli.compress(RESPONSE)), "--output-format=json")
    assert json.loads(ran.stdout)["summary"]["estimated_requests"] == 1
    assert "pip install 'brotli>=1.2'" in ran.stderr


@pytest.mark.parametrize("body", [RESPONSE, b"<html>Bad gateway</html>", b""])
def test_other_bodies_do_not_ask_for_a_library(install, cassette, run, body):
    install()
    ran = run("analyze", cassette(body))
    assert ran.exit_code == 0
    assert "brotli" not in ran.output


def test_a_live_response_is_read_with_an_old_library_too(install):
    install(brotli=OLD_BROTLI)
    assert decoded(brotli.compress(RESPONSE), "br") == RESPONSE
