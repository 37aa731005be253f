"""A Spark Connect server on loopback that a test can restart, and a relay that says when."""

from __future__ import annotations

import contextlib
import os
import socket
import subprocess
import threading
import time
from pathlib import Path

HOST = "127.0.0.1"


class Server:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with socket.create_server((HOST, 0)) as free:
            self.port = free.getsockname()[1]

    def start(self) -> None:
        script, log = Path(__file__).with_name("serve.sh"), self.folder / "log"
        options = os.environ.get("SPARK_OPTIONS", "").split()
        command = [str(script), str(self.port), os.environ["DELTA_JARS"], str(self.folder), *options]
        with log.open("a") as output:
            self.process = subprocess.Popen(command, stdout=output, stderr=output)
        while True:
            with contextlib.suppress(ConnectionError), socket.create_connection((HOST, self.port)):
                return
            assert self.process.poll() is None, log.read_text()
            time.sleep(0.2)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Relay:
    """Passes connections on to a server. It hangs up on the first request that has some text, and sets `cut`.

    From then on it hangs up on every connection, until `resume` is set.
    """

    def __init__(self, server: Server, text: bytes) -> None:
        self.server, self.text = server, text
        self.cut, self.resume = threading.Event(), threading.Event()
        self.listener = socket.create_server((HOST, 0))
        self.url = f"sc://{HOST}:{self.listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self.listener.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                if self.cut.is_set() and not self.resume.is_set():
                    client.close()
                    continue
                upstream = socket.create_connection((HOST, self.server.port))
                for ends in (client, upstream), (upstream, client):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source: socket.socket, target: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if self.text in data and not self.cut.is_set():
                    self.cut.set()
                    break
                target.sendall(data)
        for end in source, target:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        source.close()
