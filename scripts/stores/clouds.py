"""What the checks must know of each cloud's protocol, to work on objects behind the binary's back and to spoil requests."""

from __future__ import annotations

import base64
import hmac
import json
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.parquet as pq

from stores.proxy import Reply, Request

S3_KEY_ID, S3_KEY = "DUMMYKEYID", "dummy/secret+key"
AZURE_KEYS = {name: base64.b64encode(f"the dummy key of {name}".encode()).decode() for name in ("first", "second")}


class Cloud(ABC):
    scheme: str
    page_size: str  # the parameter of a listing
    next_page: str  # the parameter that asks for a later page
    expired: tuple[int, str]  # the status and code for a token that has expired
    throttled: tuple[int, str]

    @property
    def server_variable(self) -> str:
        return f"MERGEINSERT_TEST_{self.scheme.upper()}_SERVER"

    @property
    def server(self) -> str:
        return os.environ.get(self.server_variable) or sys.exit("this needs the servers that scripts/stores.sh starts")

    @abstractmethod
    def settings(self, endpoint: str) -> dict[str, str]:
        """The variables that lead the binary and delta-rs to the server, or to a proxy of it."""

    @abstractmethod
    def machine_identity(self, endpoint: str) -> dict[str, str]:
        """The changes to those that make the binary ask the endpoint for the credentials of its machine."""

    @abstractmethod
    def make_bucket(self) -> None: ...

    @abstractmethod
    def _object(self, method: str, key: str, body: bytes = b"") -> bytes: ...

    @abstractmethod
    def _keys(self, prefix: str) -> list[str]: ...

    def alterable(self, request: Request) -> Request:
        """The request without its credentials, in a form that the server lets pass even if it is changed."""
        dropped = ("authorization", "x-amz-security-token")
        return replace(request, headers={name: value for name, value in request.headers.items() if name not in dropped})

    def refusal(self, status: int, code: str, message: str = "") -> Reply:
        return Reply(status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode())

    def pages_of(self, names: int) -> Callable[[Request], Reply]:
        """An answer that cuts listings into short pages."""

        def answer(request: Request) -> Reply:
            if request.kind == "list":
                request = self.alterable(request).with_query({self.page_size: str(names)})
            return request.send()

        return answer

    def _call(self, method: str, path: str, body: bytes = b"", headers: dict[str, str] | None = None) -> bytes:
        reply = self.alterable(Request(self.server, method, path, headers or {}, body)).send()
        assert reply.status < 300, f"{method} {path}: {reply}"
        return reply.body

    def _key(self, url: str) -> str:
        return url.removeprefix(f"{self.scheme}://bucket/")

    def put(self, url: str, content: bytes | pa.Table) -> str:
        """Writes bytes, or rows as Parquet, and returns the URL."""
        if isinstance(content, pa.Table):
            sink = pa.BufferOutputStream()
            pq.write_table(content, sink)
            content = bytes(sink.getvalue())
        self._object("PUT", self._key(url), content)
        return url

    def get(self, url: str) -> bytes:
        return self._object("GET", self._key(url))

    def delete(self, url: str) -> None:
        self._object("DELETE", self._key(url))

    def names(self, url: str) -> list[str]:
        """The objects under a prefix."""
        prefix = self._key(url) + "/"
        return sorted(key.removeprefix(prefix) for key in self._keys(prefix) if not key.endswith("/"))


class S3(Cloud):
    scheme, page_size, next_page = "s3", "max-keys", "continuation-token"
    expired, throttled = (400, "ExpiredToken"), (503, "SlowDown")

    def settings(self, endpoint: str) -> dict[str, str]:
        login = {"AWS_ACCESS_KEY_ID": S3_KEY_ID, "AWS_SECRET_ACCESS_KEY": S3_KEY}
        return login | {"AWS_ENDPOINT_URL": endpoint, "AWS_REGION": "us-east-1", "AWS_ALLOW_HTTP": "true"}

    def machine_identity(self, endpoint: str) -> dict[str, str]:
        return {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "", "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{endpoint}/token"}

    def make_bucket(self) -> None:
        self._call("PUT", "/bucket")
        self._object("PUT", "ready", b"The first object makes the server allocate its volumes.")

    def _object(self, method: str, key: str, body: bytes = b"") -> bytes:
        return self._call(method, f"/bucket/{quote(key)}", body)

    def _keys(self, prefix: str, query: str = "list-type=2") -> list[str]:
        page = ElementTree.fromstring(self._call("GET", f"/bucket?{query}&prefix={quote(prefix)}"))
        assert page.findtext("{*}IsTruncated") != "true"
        return [str(key.text) for key in page.iterfind(".//{*}Key")]

    def open_uploads(self, url: str) -> list[str]:
        """The multipart uploads under a prefix that were neither completed nor aborted."""
        return self._keys(self._key(url) + "/", "uploads")


class Azure(Cloud):
    scheme, page_size, next_page = "az", "maxresults", "marker"
    expired, throttled = (401, "InvalidAuthenticationInfo"), (503, "ServerBusy")

    def settings(self, endpoint: str) -> dict[str, str]:
        login = {"AZURE_STORAGE_ACCOUNT_NAME": "first", "AZURE_STORAGE_ACCOUNT_KEY": AZURE_KEYS["first"]}
        return login | {"AZURE_STORAGE_ENDPOINT": f"{endpoint}/first", "AZURE_ALLOW_HTTP": "true"}

    def machine_identity(self, endpoint: str) -> dict[str, str]:
        return {"AZURE_STORAGE_ACCOUNT_KEY": "", "AZURE_TOKEN_CREDENTIALS": "prod", "AZURE_MSI_ENDPOINT": f"{endpoint}/token"}

    def sas(self, account: str, expiry: str = "2100-01-01T00:00:00Z") -> dict[str, str]:
        """The fields of a SAS that may do anything in an account."""
        fields = {"sp": "rwdlac", "ss": "b", "srt": "sco", "se": expiry, "sv": "2019-12-12"}
        signed = "\n".join([account, fields["sp"], fields["ss"], fields["srt"], "", expiry, "", "", fields["sv"], ""])
        signature = hmac.digest(base64.b64decode(AZURE_KEYS[account]), signed.encode(), "sha256")
        return fields | {"sig": base64.b64encode(signature).decode()}

    def alterable(self, request: Request) -> Request:
        return super().alterable(request).with_query(self.sas(request.path.split("/")[1]))

    def make_bucket(self) -> None:
        for account in AZURE_KEYS:
            self._call("PUT", f"/{account}/bucket?restype=container")
        self._call("PUT", "/second/public?restype=container", headers={"x-ms-blob-public-access": "container"})

    def _object(self, method: str, key: str, body: bytes = b"") -> bytes:
        headers = {"x-ms-blob-type": "BlockBlob"} if method == "PUT" else {}
        return self._call(method, f"/first/bucket/{quote(key)}", body, headers)

    def _keys(self, prefix: str) -> list[str]:
        page = ElementTree.fromstring(self._call("GET", f"/first/bucket?restype=container&comp=list&prefix={quote(prefix)}"))
        assert not page.findtext("NextMarker")
        return [str(name.text) for name in page.iterfind(".//Blob/Name")]


class Google(Cloud):
    scheme, page_size, next_page = "gs", "maxResults", "pageToken"
    expired, throttled = (401, "authError"), (429, "rateLimitExceeded")

    def settings(self, endpoint: str) -> dict[str, str]:
        key = {"gcs_base_url": endpoint, "disable_oauth": True, "client_email": "", "private_key": "", "private_key_id": ""}
        return {"GOOGLE_SERVICE_ACCOUNT_KEY": json.dumps(key), "GOOGLE_BASE_URL": endpoint, "GOOGLE_ALLOW_HTTP": "true"}

    def machine_identity(self, endpoint: str) -> dict[str, str]:
        return {"GOOGLE_SERVICE_ACCOUNT_KEY": "", "NO_GCE_CHECK": "", "GCE_METADATA_HOST": endpoint.removeprefix("http://")}

    def refusal(self, status: int, code: str, message: str = "") -> Reply:
        return Reply(status, json.dumps({"error": {"code": status, "message": f"{code} {message}"}}).encode())

    def make_bucket(self) -> None:
        self._call("POST", "/storage/v1/b", b'{"name": "bucket"}')

    def _object(self, method: str, key: str, body: bytes = b"") -> bytes:
        if method == "PUT":
            return self._call("POST", f"/upload/storage/v1/b/bucket/o?{urlencode({'uploadType': 'media', 'name': key})}", body)
        return self._call(method, f"/storage/v1/b/bucket/o/{quote(key, safe='')}?alt=media")

    def _keys(self, prefix: str) -> list[str]:
        page = json.loads(self._call("GET", f"/storage/v1/b/bucket/o?prefix={quote(prefix)}"))
        assert not page.get("nextPageToken")
        return [item["name"] for item in page.get("items", [])]


CLOUDS = (S3(), Azure(), Google())
