"""A loopback proxy in front of the S3 server of scripts/s3.sh. It records requests, and can delay or spoil them."""

from __future__ import annotations

import http.client
import os
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit


def server_url() -> str:
    if "MERGEINSERT_TEST_S3_ENDPOINT" not in os.environ:
        sys.exit("this needs the server that scripts/s3.sh starts")
    return os.environ["MERGEINSERT_TEST_S3_ENDPOINT"]


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


def refusal(status: int, code: str, message: str = "") -> Reply:
    return Reply(status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode())


@dataclass
class Request:
    method: str
    path: str
    headers: dict[str, str] = field(default_factory=dict)  # by lower-case name
    body: bytes = b""

    @property
    def kind(self) -> str:
        """The method, or list, commit, start, part, complete or abort."""
        url = urlsplit(self.path)
        query = parse_qs(url.query, keep_blank_values=True)
        if "list-type" in query:
            return "list"
        if "uploads" in query:
            return "start"
        if "uploadId" in query:
            return {"PUT": "part", "POST": "complete", "DELETE": "abort"}[self.method]
        return "commit" if self.method == "PUT" and "/_delta_log/" in url.path and url.path.endswith(".json") else self.method

    def unsigned(self) -> Request:
        """The server lets an unsigned request pass, so this one may be altered."""
        kept = {name: value for name, value in self.headers.items() if name != "authorization"}
        return Request(self.method, self.path, kept, self.body)

    def send(self) -> Reply:
        """Has the server carry the request out."""
        connection = http.client.HTTPConnection(urlsplit(server_url()).netloc, timeout=120)
        try:
            connection.request(self.method, self.path, self.body or None, self.headers)
            response = connection.getresponse()
            return Reply(response.status, response.read(), {name.lower(): value for name, value in response.getheaders()})
        finally:
            connection.close()


def pages_of(names: int) -> Callable[[Request], Reply]:
    """An answer that cuts listings into short pages."""

    def answer(request: Request) -> Reply:
        if request.kind == "list":
            request = request.unsigned()
            request.path += f"&max-keys={names}"
        return request.send()

    return answer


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

    def __init__(self, delay: float = 0) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.delay = delay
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
        request = Request(self.command, self.path, headers, self.rfile.read(length))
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
