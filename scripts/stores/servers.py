"""Runs a command while the three emulators serve on loopback, with settings that lead every client to them."""

from __future__ import annotations

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from stores.clouds import AZURE_KEYS, CLOUDS, S3_KEY, S3_KEY_ID, Cloud

HOST = "127.0.0.1"


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        return [held.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def seaweedfs(home: Path, port: int, others: list[int]) -> list[str]:
    # Signed requests are checked. Unsigned ones pass, so that the tests' proxy can alter a request.
    signed = {"name": "test", "actions": ["Admin"], "credentials": [{"accessKey": S3_KEY_ID, "secretKey": S3_KEY}]}
    (home / "s3.json").write_text(json.dumps({"identities": [signed, {"name": "anonymous", "actions": ["Admin"]}]}))
    names = ["s3.port.grpc", *(f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc"))]
    return [
        *f"weed -logtostderr server -dir . -ip {HOST} -ip.bind {HOST} -master.telemetry=false".split(),
        *f"-s3 -s3.config s3.json -s3.port {port} -s3.port.iceberg 0 -volume.max 64 -volume.preStopSeconds 0".split(),
        *(f"-{part}.localSocket={home}/{part}.sock" for part in ("s3", "filer")),
        *(f"-{name}={number}" for name, number in zip(names, others, strict=True)),
    ]


@contextmanager
def running(command: list[str], home: Path) -> Iterator[subprocess.Popen[bytes]]:
    settings = {
        # A new SeaweedFS makes its first volume at once, and waits 15 seconds before a second.
        "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1",
        "AZURITE_ACCOUNTS": ";".join(f"{name}:{key}" for name, key in AZURE_KEYS.items()),
    }
    with (home / f"{command[0]}.log").open("w") as log:
        server = subprocess.Popen(command, cwd=home, env=os.environ | settings, stdout=log, stderr=log)
    try:
        yield server
    finally:
        server.kill()  # a gentle stop takes many seconds, to save data that we throw away
        server.wait()


def await_bucket(cloud: Cloud, server: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + 90
    while server.poll() is None and time.monotonic() < deadline:
        try:
            cloud.make_bucket()
            return
        except (OSError, AssertionError):
            time.sleep(0.2)
    sys.exit(f"{log.read_text()[-2000:]}\n{log.stem} did not start")


def main() -> int:
    s3, azure, gcs, *others = free_ports(10)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        home = Path(folder)
        for port in others:  # SeaweedFS leaves these behind when it is killed
            for part in ("s3", "master", "volume", "filer"):
                stack.callback(Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink, missing_ok=True)
        commands = [
            seaweedfs(home, s3, others),
            f"azurite-blob --blobHost {HOST} --blobPort {azure} --disableTelemetry --skipApiVersionCheck --silent".split(),
            f"fake-gcs-server -scheme http -host {HOST} -port {gcs} -public-host {HOST} -backend memory".split(),
        ]
        servers = [stack.enter_context(running(command, home)) for command in commands]
        for cloud, port, server, command in zip(CLOUDS, (s3, azure, gcs), servers, commands, strict=True):
            os.environ[cloud.server_variable] = f"http://{HOST}:{port}"
            os.environ.update(cloud.settings(cloud.server))
            await_bucket(cloud, server, home / f"{command[0]}.log")
        return subprocess.call(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
