"""Merges one workload with DuckDB or pyiceberg, for bench.iceberg. Prints the seconds, the peak in MiB and the outcome."""

from __future__ import annotations

import os
import re
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

import pyarrow.parquet as pq

from bench.data import WORKLOADS, Workload
from iceberg.engines import DUCKDB, Table, load_pyiceberg


def prepare_duckdb(table: Table, source: str, workload: Workload) -> Callable[[], object]:
    DUCKDB.run(table, "from {t} limit 0")  # loads the extensions, and attaches the catalog
    if workload.columns:
        clauses = "when matched then update set " + ", ".join(f"{name} = s.{name}" for name in workload.columns[1:])
    elif workload.share == 1:
        clauses = "when matched and s.ts > t.ts then update when not matched then insert when not matched by source then delete"
    else:
        clauses = "when matched then update when not matched then insert"
    return lambda: DUCKDB.run(table, f"merge into {{t}} t using '{source}' s on t.{workload.on} = s.{workload.on} {clauses}")


def prepare_pyiceberg(table: Table, source: str, workload: Workload) -> Callable[[], object]:
    loaded = load_pyiceberg(table)
    return lambda: loaded.upsert(pq.read_table(source), [workload.on])


def main() -> None:
    engine, name, source, workload, patience = sys.argv[1:]
    merge = {"duckdb": prepare_duckdb, "pyiceberg": prepare_pyiceberg}[engine](Table(name), source, WORKLOADS[workload])

    def end(outcome: str) -> None:
        peak_kib = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
        print(time.perf_counter() - began, int(peak_kib) // 1024, outcome, flush=True)
        os._exit(0)

    began, timer = time.perf_counter(), threading.Timer(float(patience), end, ["stopped"])
    timer.daemon = True
    timer.start()
    merge()
    end("finished")


if __name__ == "__main__":
    main()
