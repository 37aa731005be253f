"""Runs the binary as a whole process, and takes its time and peak memory."""

from __future__ import annotations

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

ALLOWANCE_MIB = 100


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu_seconds: float
    peak_mib: int
    over_bound: bool
    result: Any  # what --json printed


def measure(*args: object, pool_mib: int = 150, stdin: IO[bytes] | None = None) -> Measured:
    """GNU time reads the peak, because a child of this interpreter would start from the interpreter's own."""
    with tempfile.NamedTemporaryFile("r") as peak:
        command = ["/usr/bin/time", "-f%M %U %S", "-o", peak.name, os.environ["MERGEINSERT"], *map(str, args), "--json"]
        environment = os.environ | {"MERGEINSERT_MEM_POOL_SIZE": f"{pool_mib}MiB"}
        start = time.perf_counter()
        done = subprocess.run(command, stdin=stdin, capture_output=True, env=environment, timeout=1800, check=False)
        seconds = time.perf_counter() - start
        if done.returncode != 0:
            sys.exit(f"{args} exited {done.returncode}: {done.stderr.decode()}")
        peak_kib, user, system = peak.read().split()
    peak_mib, cpu_seconds = int(peak_kib) // 1024, float(user) + float(system)
    return Measured(seconds, cpu_seconds, peak_mib, peak_mib >= pool_mib + ALLOWANCE_MIB, json.loads(done.stdout))


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def clone(table: Path, to: Path) -> Path:
    """A dataset's files never change, so hard links make a copy."""
    shutil.rmtree(to, ignore_errors=True)
    return Path(shutil.copytree(table, to, copy_function=os.link))
