"""Puts, lists and reads objects behind the binary's back."""

from __future__ import annotations

from urllib.parse import quote
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.parquet as pq

from s3.proxy import Request


def _call(method: str, path: str, body: bytes = b"") -> bytes:
    reply = Request(method, path, body=body).send()
    assert reply.status < 300, f"{method} {path}: {reply}"
    return reply.body


def _path(url: str) -> str:
    return quote(url.removeprefix("s3:/"))


def put(url: str, content: bytes | pa.Table) -> str:
    """Writes bytes, or rows as Parquet, and returns the URL."""
    if isinstance(content, pa.Table):
        sink = pa.BufferOutputStream()
        pq.write_table(content, sink)
        content = bytes(sink.getvalue())
    _call("PUT", _path(url), content)
    return url


def get(url: str) -> bytes:
    return _call("GET", _path(url))


def delete(url: str) -> None:
    _call("DELETE", _path(url))


def _keys(url: str, query: str) -> list[str]:
    bucket, prefix = url.removeprefix("s3://").split("/", 1)
    page = ElementTree.fromstring(_call("GET", f"/{bucket}?{query}&prefix={quote(prefix)}/"))
    assert page.findtext("{*}IsTruncated") != "true"
    return sorted(str(key.text).removeprefix(prefix + "/") for key in page.iterfind(".//{*}Key"))


def names(url: str) -> list[str]:
    """The objects under a prefix."""
    return [name for name in _keys(url, "list-type=2") if not name.endswith("/")]


def open_uploads(url: str) -> list[str]:
    """The multipart uploads under a prefix that were neither completed nor aborted."""
    return _keys(url, "uploads")
