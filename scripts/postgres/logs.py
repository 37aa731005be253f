"""Takes the log of a database, as lists of whole pieces: no transaction, and no change of key, lies in two."""

from __future__ import annotations

import json
import os
import subprocess
import time
from pathlib import Path
from typing import Any

PORT = os.environ["POSTGRES_PORT"]


def read_wal2json(db: Any, slot: str, version: int) -> list[str]:
    options = ["format-version", str(version), "include-lsn", "1", "include-pk", "1", "include-timestamp", "1"]
    rows = db.execute("select data from pg_logical_slot_peek_changes(%s, null, null, variadic %s::text[])", [slot, options])
    pieces: list[str] = []
    for (line,) in rows:
        if version == 1 or json.loads(line)["action"] == "B":
            pieces.append("")
        pieces[-1] += line + "\n"
    return pieces


class Debezium:
    """The embedded engine, in a process of its own. It starts with a snapshot."""

    def __init__(self, folder: Path) -> None:
        self.output, self.errors = folder / "debezium.txt", folder / "debezium.log"
        properties = {
            "name": "check",
            "topic.prefix": "check",
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
            "plugin.name": "pgoutput",
            "skipped.operations": "none",
            "database.hostname": "127.0.0.1",
            "database.port": PORT,
            "database.user": "postgres",
            "database.password": "unused",
            "database.dbname": "postgres",
        }
        command = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", os.environ["DEBEZIUM_JARS"] + "/*"]
        command += [str(Path(__file__).with_name("Capture.java")), *(f"{name}={value}" for name, value in properties.items())]
        with self.output.open("wb") as output, self.errors.open("wb") as errors:
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=errors)

    def wait_for(self, text: str) -> None:
        deadline = time.monotonic() + 120
        while text.encode() not in self.output.read_bytes():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise AssertionError(f"Debezium did not write {text}: {self.errors.read_text()}")
            time.sleep(0.2)

    def stop(self) -> None:
        self.process.communicate(timeout=30)

    def read(self, with_schema: bool) -> list[str]:
        """With the schema, each line has the key too. Without it, a line is what schemas.enable=false gives."""
        pieces, follows_delete = [""], False
        for line in self.output.read_text().splitlines():
            value = json.loads(line.split("\t")[1])
            payload = value and value["payload"]
            if not follows_delete and pieces[-1]:
                pieces.append("")
            pieces[-1] += (line if with_schema else json.dumps(payload)) + "\n"
            follows_delete = payload is None or payload["op"] == "d"
        return pieces
