"""Undoes the encodings that HTTP puts on a body."""

import sys
import zlib
from contextlib import suppress
from io import BytesIO

from pytest_prefixguard.providers.brotli_bodies import from_brotli

_MOST_BYTES = 128 << 20
_GZIP_OR_ZLIB_HEADER, _NO_HEADER = 47, -15


def decoded(body: bytes, content_encoding: str) -> bytes:
    """Decompress a body, which may be cut short. One that cannot be read is returned as it is."""
    with suppress(Exception):  # each library has errors of its own
        for name in reversed(content_encoding.lower().split(",")):
            if decode := _DECODERS.get(name.strip()):
                body = decode(body)
    return body


def unchunked(body: bytes) -> bytes:
    """Join the chunks of `Transfer-Encoding: chunked`."""
    file, chunks = BytesIO(body), []
    with suppress(ValueError):
        while size := int(file.readline().partition(b";")[0], 16):
            chunks.append(file.read(size))
            file.readline()
    return b"".join(chunks)


def _gzip(body: bytes, header: int = _GZIP_OR_ZLIB_HEADER) -> bytes:
    decompressor = zlib.decompressobj(header)
    data = decompressor.decompress(body, _MOST_BYTES)
    while decompressor.unused_data.startswith(b"\x1f\x8b") and len(data) < _MOST_BYTES:
        body, decompressor = decompressor.unused_data, zlib.decompressobj(header)
        data += decompressor.decompress(body, _MOST_BYTES - len(data))
    return data


def _deflate(body: bytes) -> bytes:
    try:
        return _gzip(body)
    except zlib.error:  # some servers leave the header out
        return _gzip(body, _NO_HEADER)


def _brotli(body: bytes) -> bytes:
    return from_brotli(body, _MOST_BYTES)


def _zstd(body: bytes) -> bytes:
    """Decompress zstd with a module that is already loaded.

    A client asks for zstd only if it has one.
    """
    modules = map(sys.modules.get, ("compression.zstd", "backports.zstd", "zstandard"))
    file, data = next(filter(None, modules)).open(BytesIO(body), "rb"), bytearray()
    with file, suppress(EOFError):
        while len(data) < _MOST_BYTES and (piece := file.read1(1 << 16)):
            data += piece
    return bytes(data)


_DECODERS = {"gzip": _gzip, "x-gzip": _gzip, "deflate": _deflate, "br": _brotli, "zstd": _zstd}
