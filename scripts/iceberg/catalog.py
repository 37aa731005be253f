"""Apache's REST catalog on loopback. As a program, it runs a command while the catalog serves."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

QUICK_START = [
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
]


@contextmanager
def serving(warehouse: Path) -> Iterator[str]:
    """Yields the catalog's URL, which is also put in MERGEINSERT_CATALOG."""
    warehouse.mkdir(parents=True, exist_ok=True)
    launcher, log = Path(__file__).with_name("Catalog.java"), warehouse / "catalog.log"
    jars = f"{os.environ['ICEBERG_JARS']}/*"
    command = ["java", *QUICK_START, "-Xmx512m", f"-Djava.io.tmpdir={warehouse}", "-cp", jars, launcher, warehouse]
    with (
        log.open("w") as errors,
        subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors) as server,
    ):
        assert server.stdout
        url = server.stdout.readline().decode().strip()
        assert url.startswith("http://"), log.read_text()
        os.environ["MERGEINSERT_CATALOG"] = url
        yield url


if __name__ == "__main__":
    with serving(Path(sys.argv[1]).resolve()):
        sys.exit(subprocess.call(sys.argv[2:]))
