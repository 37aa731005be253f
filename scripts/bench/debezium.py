"""Compares reading Debezium's JSON with DuckDB's read_json, in CPU seconds. It exits 1 if ours takes more.

    scripts/bench.sh debezium [--events N] [--repeat N]

Our reading is "explain", which decodes every event into the spool and casts the keys. DuckDB's keeps the row, the
operation and the position of each event in a table in memory. A whole "apply" of the events is shown too.
"""

from __future__ import annotations

import argparse
import json
import resource
import shutil
import sys
import time
from pathlib import Path

import duckdb

from bench.measure import Measured, measure

FIELDS = [
    {"field": "id", "type": "int64"},
    {"field": "customer", "type": "int32"},
    {"field": "status", "type": "string"},
    {"field": "amount", "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}},
    {"field": "day", "type": "int32", "name": "io.debezium.time.Date"},
    {"field": "updated", "type": "int64", "name": "io.debezium.time.MicroTimestamp"},
    {"field": "gift", "type": "boolean"},
    {"field": "note", "type": "string"},
]
SCHEMA = {"type": "struct", "fields": [{"field": side, "type": "struct", "fields": FIELDS} for side in ("before", "after")]}

EVENTS = """
select null as "before",
       {{id: i, customer: hash(i, 1) % 100000, status: ['new', 'paid', 'shipped'][1 + (hash(i, 2) % 3)::int],
         amount: base64(unhex(printf('%06x', hash(i, 3) % 8000000))), day: 19000 + hash(i, 4) % 700,
         updated: 1700000000000000 + hash(i, 5) % 60000000000000, gift: i % 2 = 0, note: md5(i::text)}} as "after",
       {{version: '3.7.1.Final', connector: 'postgresql', name: 'shop', ts_ms: 1760000000000 + i, snapshot: 'false',
         db: 'shop', sequence: printf('["%d","%d"]', 200 * i, 200 * i + 48), ts_us: 1760000000000000 + 1000 * i,
         ts_ns: 1760000000000000000 + 1000000 * i, "schema": 'public', "table": 'orders', txId: i, lsn: 200 * i + 48,
         xmin: null}} as source,
       null as "transaction", 'u' as op, 1760000000500 + i as ts_ms
from range({events}) t(i)
"""


def write_events(path: Path, events: int, wrapped: bool) -> Path:
    query = EVENTS.format(events=events)
    if wrapped:
        query = f"""select '{json.dumps(SCHEMA)}'::json as "schema", e as payload from ({query}) e"""
    duckdb.execute(f"copy ({query}) to '{path}' (format json)")
    return path


def duckdb_seconds(log: Path, wrapped: bool) -> float:
    columns = "payload" if wrapped else '"before", "after", source.lsn, op'
    with duckdb.connect() as db:
        db.execute("set enable_progress_bar = false")
        start = time.process_time()
        db.execute(f"create table events as select {columns} from read_json('{log}')")
        return time.process_time() - start


def our_seconds(command: str, table: Path, log: Path) -> tuple[float, Measured]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run = measure(*command.split(), table, log, "--log-format", "debezium", "--on", "id")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--repeat", type=int, default=3)
    options = parser.parse_args()
    empty, table, log, passed = options.work / "first", options.work / "table", options.work / "log.jsonl", True
    our_seconds("apply", empty, write_events(log, 1, wrapped=True))
    print("| Log | MiB | Reading | DuckDB reads | Whole apply | Peak MiB |\n|---|---|---|---|---|---|")
    for name, wrapped in {"With the schema": True, "Without it": False}.items():
        write_events(log, options.events, wrapped)
        turns = [(our_seconds("explain apply", empty, log)[0], duckdb_seconds(log, wrapped)) for _ in range(options.repeat)]
        ours, theirs = map(min, zip(*turns, strict=True))
        whole, run = our_seconds("apply", shutil.copytree(empty, table), log)
        shutil.rmtree(table)
        print(f"| {name} | {log.stat().st_size >> 20} | {ours:.2f} | {theirs:.2f} | {whole:.2f} | {run.peak_mib} |", flush=True)
        passed &= ours <= theirs and not run.over_bound and run.result["source_rows"] == options.events
    if not passed:
        sys.exit("a target was missed")


if __name__ == "__main__":
    main()
