"""Merges into a table of the catalog with DuckDB or pyiceberg, in a process of its own, and prints the seconds."""

from __future__ import annotations

import sys
import time
from pathlib import Path

import pyarrow.parquet as pq

from bench.data import WORKLOADS
from bench.peers import merge_in_duckdb
from iceberg.engines import DUCKDB, Table, connect_pyiceberg, load_pyiceberg


def main() -> None:
    engine, name, source, workload_name = sys.argv[1:]
    table, workload = Table(name), WORKLOADS[workload_name]
    connection = DUCKDB.connect(table) if engine == "duckdb" else connect_pyiceberg()
    start = time.perf_counter()
    if engine == "duckdb":
        merge_in_duckdb(connection, table.sql, Path(source), workload)
    else:
        load_pyiceberg(table).upsert(pq.read_table(source), workload.key)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
