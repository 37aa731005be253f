"""Times small merges against delta-rs, with a delay added to each request. Run it as scripts/s3.sh bench."""

from __future__ import annotations

import argparse
import os
import statistics
import sys
import tempfile
import time
import uuid
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import deltalake
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from bench.data import WORKLOADS, write_source, write_table
from s3 import objects
from s3.proxy import Exchange, Proxy, server_url
from support import report

PEER = "delta-rs"
ENGINES = (PEER, "rewrite", "deletion-vectors")
TARGET = 2


class Run(NamedTuple):
    seconds: float
    requests: int
    round_trips: int
    mebibytes: float


def round_trips(log: list[Exchange]) -> int:
    """The longest chain of requests of which each began after the one before had ended."""
    count, free = 0, 0.0
    for exchange in sorted(log, key=lambda each: each.ended):
        if exchange.began >= free:
            count, free = count + 1, exchange.ended
    return count


def load(engine: str, url: str, folder: Path) -> None:
    if engine == PEER:
        deltalake.write_deltalake(url, ds.dataset(folder).scanner().to_reader())
    else:
        report("merge", url, folder, "--on", "id", "--write-mode", engine)


def merge(engine: str, url: str, source: Path, endpoint: str) -> tuple[float, int, int]:
    """Returns the seconds, and the rows updated and inserted. Our time includes starting the process; delta-rs's does not."""
    os.environ["AWS_ENDPOINT_URL"] = endpoint
    began = time.monotonic()
    if engine == PEER:
        merger = deltalake.DeltaTable(url).merge(
            pq.read_table(source), "t.id = s.id", source_alias="s", target_alias="t", streamed_exec=False
        )
        result = merger.when_matched_update_all().when_not_matched_insert_all().execute()
        return time.monotonic() - began, result["num_target_rows_updated"], result["num_target_rows_inserted"]
    result = report("merge", url, source)
    return time.monotonic() - began, result["updated"], result["inserted"]


def measure(engine: str, url: str, source: Path, proxy: Proxy) -> Run:
    """Merges, and then puts the table back as it was."""
    before = set(objects.names(url))
    proxy.log.clear()
    # In a process of its own, the merge starts without connections and does not share the proxy's interpreter.
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        seconds, updated, inserted = process.submit(merge, engine, url, source, proxy.url).result()
    assert updated == inserted == pq.read_metadata(source).num_rows // 2, (engine, updated, inserted)
    for name in set(objects.names(url)) - before:
        objects.delete(f"{url}/{name}")
    return Run(seconds, len(proxy.log), round_trips(proxy.log), sum(each.size for each in proxy.log) / 2**20)


def compare(name: str, source: Path, urls: dict[str, str], proxy: Proxy, repeats: int) -> float:
    """Prints the median run of each engine, and returns the lowest of our speed-ups."""
    rounds = [[measure(engine, url, source, proxy) for engine, url in urls.items()] for _ in range(repeats)]
    medians = [statistics.median_low(runs) for runs in zip(*rounds, strict=True)]
    for engine, run in zip(urls, medians, strict=True):
        print(
            f"| `{name}` | {engine} | {run.seconds:.2f} | {medians[0].seconds / run.seconds:.1f}x "
            f"| {run.requests} | {run.round_trips} | {run.mebibytes:.1f} |",
            flush=True,
        )
    return medians[0].seconds / max(run.seconds for run in medians[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the table")
    parser.add_argument("--delay-ms", type=float, default=30)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    os.environ["AWS_ENDPOINT_URL"] = server_url()
    urls = {engine: f"s3://bucket/bench-{uuid.uuid4().hex}" for engine in ENGINES}
    with tempfile.TemporaryDirectory() as scratch, Proxy(args.delay_ms / 1000) as proxy:
        write_table(Path(scratch, "table"), args.rows)
        for engine, url in urls.items():
            load(engine, url, Path(scratch, "table"))
        print(f"{args.rows:,} rows, {args.delay_ms:g} ms a request, deltalake {deltalake.__version__}, {os.cpu_count()} cores\n")
        print("| Workload | Engine | Seconds | Speed-up | Requests | Round trips | MiB moved |\n|---|---|--:|--:|--:|--:|--:|")
        speedups = []
        for name in ("trickle", "batch"):
            write_source(Path(scratch, name), WORKLOADS[name], args.rows)
            speedups.append(compare(name, Path(scratch, name), urls, proxy, args.repeats))
    if min(speedups) < TARGET:
        sys.exit(f"the lowest speed-up is {min(speedups):.2f}x, and the target is {TARGET}x")


if __name__ == "__main__":
    main()
