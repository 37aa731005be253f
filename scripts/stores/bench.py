"""Times small merges on each store and with delta-rs, with a delay added to each request. Run it as scripts/stores.sh bench."""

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
from stores.clouds import CLOUDS, Cloud
from stores.proxy import Exchange, Proxy
from support import MODES, report

PEER = "delta-rs"
# We must be this much faster than the peer, and no store may take this much longer than S3.
LEAST_SPEEDUP, MOST_OVER_S3 = 2, 1.25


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


def merge(engine: str, url: str, source: Path, settings: dict[str, str]) -> tuple[float, int, int]:
    """Returns the seconds, and the rows updated and inserted. Our time includes starting the process; delta-rs's does not."""
    os.environ.update(settings)
    began = time.monotonic()
    if engine == PEER:
        merger = deltalake.DeltaTable(url).merge(
            pq.read_table(source), "t.id = s.id", source_alias="s", target_alias="t", streamed_exec=False
        )
        result = merger.when_matched_update_all().when_not_matched_insert_all().execute()
        return time.monotonic() - began, result["num_target_rows_updated"], result["num_target_rows_inserted"]
    result = report("merge", url, source)
    return time.monotonic() - began, result["updated"], result["inserted"]


def measure(cloud: Cloud, engine: str, url: str, source: Path, delay: float) -> Run:
    """Merges, and then puts the table back as it was."""
    before = set(cloud.names(url))
    # In a process of its own, the merge starts without connections and does not share the proxy's interpreter.
    with Proxy(cloud.server, delay) as proxy, ProcessPoolExecutor(1, get_context("spawn")) as process:
        seconds, updated, inserted = process.submit(merge, engine, url, source, cloud.settings(proxy.url)).result()
    assert updated == inserted == pq.read_metadata(source).num_rows // 2, (engine, updated, inserted)
    for name in set(cloud.names(url)) - before:
        cloud.delete(f"{url}/{name}")
    return Run(seconds, len(proxy.log), round_trips(proxy.log), sum(each.size for each in proxy.log) / 2**20)


def compare(name: str, source: Path, urls: dict[tuple[Cloud, str], str], delay: float, repeats: int) -> list[str]:
    """Prints the median run of each engine on each store, and returns the targets that were missed."""
    rounds = [[measure(*pair, url, source, delay) for pair, url in urls.items()] for _ in range(repeats)]
    medians = dict(zip(urls, map(statistics.median_low, zip(*rounds, strict=True)), strict=True))
    missed = []
    for (cloud, engine), run in medians.items():
        over_s3, peer = run.seconds / medians[CLOUDS[0], engine].seconds, medians.get((cloud, PEER))
        speedup = f"{peer.seconds / run.seconds:.1f}x" if peer else ""
        print(
            f"| `{name}` | {cloud.scheme} | {engine} | {run.seconds:.2f} | {speedup} | {over_s3:.2f} "
            f"| {run.requests} | {run.round_trips} | {run.mebibytes:.1f} |",
            flush=True,
        )
        if engine != PEER and (over_s3 > MOST_OVER_S3 or (peer and peer.seconds / run.seconds < LEAST_SPEEDUP)):
            missed.append(f"{name} on {cloud.scheme} with {engine}")
    return missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the table")
    parser.add_argument("--delay-ms", type=float, default=30)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--workloads", nargs="+", default=["trickle", "batch"], choices=WORKLOADS)
    args = parser.parse_args()
    urls: dict[tuple[Cloud, str], str] = {
        (cloud, engine): f"{cloud.scheme}://bucket/bench-{uuid.uuid4().hex}"
        for cloud in CLOUDS
        for engine in (PEER, *MODES)
        if (cloud.scheme, engine) != ("gs", PEER)  # it cannot write to Google's emulator
    }
    missed = []
    with tempfile.TemporaryDirectory() as scratch:
        write_table(Path(scratch, "table"), args.rows)
        for (_, engine), url in urls.items():
            load(engine, url, Path(scratch, "table"))
        print(f"{args.rows:,} rows, {args.delay_ms:g} ms a request, deltalake {deltalake.__version__}, {os.cpu_count()} cores\n")
        print("| Workload | Store | Engine | Seconds | Speed-up | Time over S3's | Requests | Round trips | MiB moved |")
        print("|---|---|---|--:|--:|--:|--:|--:|--:|")
        for name in args.workloads:
            write_source(Path(scratch, name), WORKLOADS[name], args.rows)
            missed += compare(name, Path(scratch, name), urls, args.delay_ms / 1000, args.repeats)
    if missed:
        sys.exit(f"under {LEAST_SPEEDUP}x {PEER}, or over {MOST_OVER_S3}x the time on S3: {', '.join(missed)}")


if __name__ == "__main__":
    main()
