"""Times append, update and delete in rewrite mode against delta-rs, and compares the rows. Run it through bench.sh."""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from bench.data import ROWS_PER_GROUP, orders, write_table
from bench.measure import children_cpu_seconds, clone, measure
from bench.speed import digest

TARGET = 2

# delta-rs is timed inside its process, so that starting Python does not count against it.
PEER = """
import sys, time, deltalake, pyarrow.dataset
table, source = sys.argv[1:]
wall, cpu = time.perf_counter(), time.process_time()
{}
print(time.perf_counter() - wall, time.process_time() - cpu)
"""


def workloads(source: Path) -> dict[str, tuple[list[object], str]]:
    """Our arguments after the table, and the same for delta-rs. Each condition is true for 1% of every file."""
    return {
        "append": (
            [source],
            "deltalake.write_deltalake(table, pyarrow.dataset.dataset(source).scanner().to_reader(), mode='append')",
        ),
        "update": (
            ["--set", "amount = amount + 1", "--where", "qty < 10"],
            "deltalake.DeltaTable(table).update({'amount': 'amount + 1'}, predicate='qty < 10')",
        ),
        "delete": (["--where", "qty < 10"], "deltalake.DeltaTable(table).delete('qty < 10')"),
    }


def run_peer(statement: str, table: Path, source: Path) -> tuple[float, float]:
    printed = subprocess.check_output([sys.executable, "-c", PEER.format(statement), table, source], timeout=1800)
    seconds, cpu_seconds = map(float, printed.split())
    return seconds, cpu_seconds


def medians(runs: list[tuple[float, float]]) -> tuple[float, float]:
    return statistics.median(run[0] for run in runs), statistics.median(run[1] for run in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()

    folder, source, failures = args.folder, args.folder / "source.parquet", []
    write_table(folder / "plain", args.rows)
    measure("append", folder / "base", folder / "plain")
    pq.write_table(orders(args.rows + np.arange(args.rows // 5)), source, row_group_size=ROWS_PER_GROUP)
    print("| Command | delta-rs seconds | Ours | Speed-up | In processor time | Our peak MiB |\n|---|--:|--:|--:|--:|--:|")
    for name, (flags, statement) in workloads(source).items():
        ours, theirs, peak_mib = [], [], 0
        for _ in range(args.runs):
            theirs.append(run_peer(statement, clone(folder / "base", folder / "theirs"), source))
            table, before = clone(folder / "base", folder / "ours"), children_cpu_seconds()
            run = measure(name, table, *flags)
            ours.append((run.seconds, children_cpu_seconds() - before))
            peak_mib = max(peak_mib, run.peak_mib)
            if run.over_bound:
                failures.append(f"{name} passed its pool by 100 MiB")
        if digest(f"from delta_scan('{folder}/ours')") != digest(f"from delta_scan('{folder}/theirs')"):
            sys.exit(f"{name} left other rows than delta-rs")
        (seconds, cpu), (peer_seconds, peer_cpu) = medians(ours), medians(theirs)
        ratios = f"{peer_seconds / seconds:.1f}x | {peer_cpu / cpu:.1f}x"
        print(f"| `{name}` | {peer_seconds:.2f} | {seconds:.2f} | {ratios} | {peak_mib} |", flush=True)
        if peer_seconds < TARGET * seconds:
            failures.append(f"{name} is not {TARGET} times as fast as delta-rs")
    sys.exit("; ".join(failures) or 0)


if __name__ == "__main__":
    main()
