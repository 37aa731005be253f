"""A loopback proxy in front of a server of scripts/stores.sh. It records requests, and can delay or spoil them."""

from __future__ import annotations

import http.client
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Request:
    server: str
    method: str
    path: str
    headers: dict[str, str] = field(default_factory=dict)  # by lower-case name
    body: bytes = b""

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.path).query, keep_blank_values=True))

    def with_query(self, fields: dict[str, str]) -> Request:
        return replace(self, path=f"{urlsplit(self.path).path}?{urlencode(self.query | fields, quote_via=quote)}")

    @property
    def kind(self) -> str:
        """The method, or token, list, commit, start, part, complete or abort, in the protocol of any of the clouds."""
        path, query = urlsplit(self.path).path, self.query
        if path.endswith("/token"):
            return "token"
        if "list-type" in query or query.get("comp") == "list" or (self.method == "GET" and path.endswith("/o")):
            return "list"
        if "uploadId" in query or "upload_id" in query:
            ends = self.method == "POST" or not self.headers.get("content-range", "*").endswith("*")
            return "abort" if self.method == "DELETE" else "complete" if ends else "part"
        if "uploads" in query or query.get("uploadType") == "resumable":
            return "start"
        if "comp" in query:
            return {"block": "part", "blocklist": "complete"}[query["comp"]]
        name = query.get("name", path)
        return "commit" if self.method in ("PUT", "POST") and "/_delta_log/" in name and name.endswith(".json") else self.method

    def send(self) -> Reply:
        """Has the server carry the request out."""
        connection = http.client.HTTPConnection(urlsplit(self.server).netloc, timeout=120)
        try:
            connection.request(self.method, self.path, self.body or None, self.headers)
            response = connection.getresponse()
            return Reply(response.status, response.read(), {name.lower(): value for name, value in response.getheaders()})
        finally:
            connection.close()


@dataclass
class Exchange:
    began: float
    ended: float
    kind: str
    path: str
    size: int


class Proxy(ThreadingHTTPServer):
    """Serves while its with block runs. answer gives the reply to a request, or None to drop the connection."""

    request_queue_size = 256

    def __init__(self, upstream: str, delay: float = 0) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.upstream, self.delay = upstream, delay
        self.answer: Callable[[Request], Reply | None] = Request.send
        self.log: list[Exchange] = []

    def __enter__(self) -> Proxy:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exc_info()[1], ConnectionError):  # a client may hang up
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Proxy

    def relay(self) -> None:
        began = time.monotonic()
        headers = {name.lower(): value for name, value in self.headers.items()}
        length = int(headers.get("content-length", 0))
        request = Request(self.server.upstream, self.command, self.path, headers, self.rfile.read(length))
        if len(request.body) < length:
            raise ConnectionError("the request broke off")
        time.sleep(self.server.delay)
        reply = self.server.answer(request)
        size = length + (len(reply.body) if reply else 0)
        self.server.log.append(Exchange(began, time.monotonic(), request.kind, self.path, size))
        if reply is None:
            raise ConnectionError("the reply is lost")
        self.send_response_only(reply.status)
        for name, value in ({"content-length": str(len(reply.body))} | reply.headers).items():
            if name != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay
