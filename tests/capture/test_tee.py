"""Listeners get the whole response, and the application sees no sign of them."""

import asyncio
import copy
import gc
import http.client
import io
import pickle
import urllib.request
import weakref
from contextlib import closing, nullcontext
from unittest import mock

import aiohttp
import httpx
import httpx2
import pytest
import requests
import urllib3
from loopback import BODY, EVENTS, REPLY, SENT, listening, serving

from pytest_prefixguard.capture import Capture, Mode
from pytest_prefixguard.capture.wire import Answer

WHOLE = Answer(200, "text/event-stream", REPLY)


@pytest.fixture
def server():
    with serving() as server:
        yield server


def until_empty(read):
    return list(iter(lambda: read(7) or None, None))


def into_buffer(file):
    return until_empty(lambda size: file.readinto(bytearray(size)))


def by_httpx(url, read):
    with httpx.Client(verify=False) as client, client.stream("POST", url, json=BODY) as response:
        list(read(response))


def by_async_httpx(url, read):
    async def send():
        client = httpx2.AsyncClient(verify=False)
        async with client, client.stream("POST", url, json=BODY) as response:
            return [piece async for piece in read(response)]

    asyncio.run(send())


def by_requests(url, read):
    with requests.post(url, json=BODY, stream=True, timeout=5) as response:
        list(read(response))


def by_urllib3(url, read):
    with urllib3.PoolManager() as pool:
        list(read(pool.request("POST", url, body=SENT, preload_content=False)))


def by_urllib(url, read):
    with urllib.request.urlopen(url, SENT) as response:
        list(read(response))


def by_aiohttp(url, read, **options):
    async def send():
        async with aiohttp.ClientSession(**options) as own, own.post(url, json=BODY) as response:
            return [piece async for piece in read(response.content)]

    asyncio.run(send())


READERS = {
    "httpx read": (by_httpx, lambda r: r.read()),
    "httpx iter_raw": (by_httpx, lambda r: r.iter_raw()),
    "httpx iter_lines": (by_httpx, lambda r: r.iter_lines()),
    "httpx stream": (by_httpx, lambda r: r.stream),
    "httpx aiter_raw": (by_async_httpx, lambda r: r.aiter_raw()),
    "httpx aiter_text": (by_async_httpx, lambda r: r.aiter_text()),
    "requests content": (by_requests, lambda r: r.content),
    "requests iter_lines": (by_requests, lambda r: r.iter_lines()),
    "requests raw": (by_requests, lambda r: r.raw.read()),
    "urllib3 read1": (by_urllib3, lambda r: until_empty(r.read1)),
    "urllib3 readinto": (by_urllib3, into_buffer),
    "urllib3 stream": (by_urllib3, lambda r: r.stream(5)),
    "urllib read": (by_urllib, lambda r: r.read()),
    "urllib read1": (by_urllib, lambda r: until_empty(r.read1)),
    "urllib readinto": (by_urllib, into_buffer),
    "urllib lines": (by_urllib, iter),
    "aiohttp lines": (by_aiohttp, aiter),
    "aiohttp chunks": (by_aiohttp, lambda content: content.iter_chunks()),
    "aiohttp raw": (lambda *args: by_aiohttp(*args, auto_decompress=False), aiter),
}


@pytest.mark.parametrize("reader", READERS)
def test_every_way_of_reading_gives_the_decoded_body(server, reader):
    send, read = READERS[reader]
    for query in ("", "chunked=1", "encoding=gzip&chunked=1", "encoding=br", "encoding=deflate"):
        with listening() as answers:
            send(f"{server.url}?{query}", read)
            assert answers == [WHOLE], query


@pytest.mark.parametrize("send", [by_httpx, by_requests, by_urllib])
def test_a_response_that_is_closed_early_gives_what_was_read(server, send):
    def first_line(response):
        if isinstance(response, httpx.Response):
            return [next(response.iter_raw())]
        return [getattr(response, "raw", response).read(len(EVENTS[0]))]

    with listening() as answers:
        send(server.url + "?pause=1", first_line)
        assert answers == [WHOLE._replace(body=EVENTS[0])]


def test_an_aiohttp_stream_goes_on_after_a_timeout(server):
    async def impatiently(content):
        assert type(content) is aiohttp.StreamReader
        lines = aiter(content)
        assert await anext(lines) == EVENTS[0]
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(lines), 0.02)
        server.resume.set()
        assert [line async for line in lines] == EVENTS[1:]
        yield

    with listening() as answers:
        by_aiohttp(server.url + "?pause=1", impatiently)
    assert answers == [WHOLE]


def test_a_cancelled_httpx_stream_ends_as_it_does_without_capture(server):
    async def impatiently(response):
        pieces = response.aiter_raw()
        await anext(pieces)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(pieces), 0.02)
        endings.append((response.is_closed, [piece async for piece in pieces]))
        yield

    endings = []
    for context in (nullcontext(), listening()):
        with context as answers:
            by_async_httpx(server.url + "?pause=1", impatiently)
    assert endings[0] == endings[1]
    assert answers == [WHOLE._replace(body=EVENTS[0])]


@pytest.mark.parametrize("library", [httpx, httpx2, requests])
def test_a_response_can_be_pickled_and_copied(server, library):
    with listening():
        response = library.post(server.url, json=BODY)
        copies = [pickle.loads(pickle.dumps(response)), copy.deepcopy(response)]
    copies += [pickle.loads(pickle.dumps(response)), copy.copy(response)]
    assert [each.content for each in copies] == [REPLY] * 4


@pytest.mark.parametrize("send", [by_httpx, by_requests, by_urllib3, by_urllib])
def test_nothing_is_put_on_a_response(server, send):
    def look(response):
        parts = (response, getattr(response, "raw", response))
        shapes.append([{name: type(value) for name, value in vars(p).items()} for p in parts])
        response.close()
        return ()

    shapes = []
    send(server.url, look)
    with listening():
        send(server.url, look)
    assert shapes[0] == shapes[1]


def test_a_dropped_response_is_freed_without_the_cycle_collector(server):
    gc.disable()
    try:
        with listening() as answers:
            response = weakref.ref(urllib.request.urlopen(server.url, SENT))
            assert (response(), len(answers)) == (None, 1)
    finally:
        gc.enable()


def test_a_stream_outlives_its_capture(server):
    with listening():
        response = requests.post(server.url + "?pause=1", json=BODY, stream=True, timeout=5)
    server.resume.set()
    assert response.content == REPLY


def upload_by_httpx(url, pieces):
    httpx.post(url, content=pieces)


def upload_by_requests(url, pieces):
    requests.post(url, data=pieces, timeout=5)


def upload_by_urllib3(url, pieces):
    urllib3.request("POST", url, body=pieces, headers={"connection": "close"})


def upload_by_urllib(url, pieces):
    urllib.request.urlopen(url, pieces).close()


async def slowly(pieces):
    for piece in pieces:
        yield piece


def upload_by_aiohttp(url, pieces):
    async def send():
        async with aiohttp.request("POST", url, data=slowly(pieces)) as response:
            await response.read()

    asyncio.run(send())


def upload_by_async_httpx(url, pieces):
    async def send():
        async with httpx2.AsyncClient(verify=False) as client:
            await client.post(url, content=slowly(pieces))

    asyncio.run(send())


UPLOADS = [upload_by_httpx, upload_by_requests, upload_by_urllib3, upload_by_urllib]
UPLOADS += [upload_by_aiohttp, upload_by_async_httpx]


@pytest.mark.parametrize("upload", UPLOADS)
@pytest.mark.parametrize("mode", list(Mode))
def test_a_body_from_a_generator_is_seen(server, upload, mode):
    with Capture(mode) as capture:
        upload(server.url, iter([SENT[:9], SENT[9:]]))
    assert [request.prompt.text for request in capture.requests] == ["Hi"]
    assert server.bodies == ([SENT] if mode is Mode.OBSERVE else [])


@pytest.mark.parametrize("upload", UPLOADS)
def test_a_generator_is_not_used_up_by_a_connection_that_fails(upload):
    with serving() as closed:
        pieces = iter([SENT])
    with (
        Capture(),
        pytest.raises((OSError, httpx.HTTPError, httpx2.HTTPError, urllib3.exceptions.HTTPError)),
    ):
        upload(closed.url, pieces)
    assert list(pieces) == [SENT]


@pytest.mark.parametrize("mode", [Mode.OBSERVE, Mode.OFFLINE])
@pytest.mark.parametrize("upload", UPLOADS)
def test_another_upload_arrives_whole(server, upload, mode):
    with Capture(mode) as capture:
        upload(server.root + "/files", iter([b"one", b"two"]))
    assert (server.bodies, capture.others) == ([b"onetwo"], ["POST 127.0.0.1"])


def test_a_redirect_is_followed_with_its_body(server):
    with listening() as answers:
        response = requests.post(server.url + "?to=/v1/messages", json=BODY, timeout=5)
    assert (len(response.history), server.bodies, answers) == (1, [SENT, SENT], [WHOLE])


def test_a_listener_that_raises_does_not_reach_the_application(server, caplog):
    with Capture(listener=lambda _: mock.Mock(side_effect=OSError)):
        assert httpx.post(server.url, json=BODY).content == REPLY
    assert "could not keep" in caplog.text


def test_a_mock_in_place_of_a_method_gets_its_usual_arguments(server):
    response = requests.Response()
    response.status_code, response.raw = 200, io.BytesIO(REPLY)
    with mock.patch("requests.Session.send", return_value=response) as send, listening() as answers:
        assert requests.post(server.url, json=BODY, timeout=5).content == REPLY
    assert (len(send.call_args.args), answers[0].body) == (1, REPLY)
    with mock.patch("aiohttp.ClientSession.post", return_value="mocked"), Capture():
        assert aiohttp.ClientSession.post(server.url) == "mocked"


def test_errors_keep_their_types(server):
    async def send():
        async with aiohttp.ClientSession() as session:
            await session.post("http://[", json=BODY)

    with listening() as answers:
        with pytest.raises(aiohttp.InvalidURL):
            asyncio.run(send())
        with closing(http.client.HTTPConnection("127.0.0.1", server.server_port, timeout=0.2)) as c:
            c.request("POST", "/v1/messages?pause=1", SENT)
            with c.getresponse() as response, pytest.raises(TimeoutError):
                response.read()
    assert len(answers) == 1
