"""Times the seven workloads on one core and on two, and checks their memory with many threads.

Run it through bench.sh. The serial share is the part of the time on one core that a second does not shorten, by
Amdahl's law; waiting for the disk counts as serial.
"""

from __future__ import annotations

import argparse
import os
import statistics
import sys
from pathlib import Path

from bench.data import WORKLOADS, write_source, write_table
from bench.measure import Measured, clone, measure
from bench.speed import flags_of
from support import MODES

SEVEN = [name for name, workload in WORKLOADS.items() if workload.table == "orders"]
MANY_THREADS, FILES = 32, 40
ROW_BYTES = 85


def merge_on(cores: list[int], threads: int, table: Path, *args: object, pool_mib: int = 150) -> Measured:
    """Merges into a copy of a table, with Go made to believe in so many processors."""
    work, allowed = clone(table, table.with_name("work")), os.sched_getaffinity(0)
    os.environ["GOMAXPROCS"] = str(threads)
    os.sched_setaffinity(0, cores)
    try:
        return measure("merge", work, *args, pool_mib=pool_mib)
    finally:
        os.sched_setaffinity(0, allowed)
        del os.environ["GOMAXPROCS"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--workloads", nargs="+", choices=SEVEN, default=SEVEN)
    options = parser.parse_args()
    folder, cores, within_bound = options.folder, sorted(os.sched_getaffinity(0)), True
    write_table(folder / "plain", options.rows)
    file_size = f"--target-file-size={options.rows * ROW_BYTES // FILES}"  # so that every thread has a file
    measure("merge", folder / MODES[0], folder / "plain", "--on", "id", file_size)
    measure("set", clone(folder / MODES[0], folder / MODES[1]), "--write-mode", MODES[1])

    peaks = f"Peak MiB with {MANY_THREADS} threads, pool of 150 | Pool of 16"
    print(f"| Workload | Mode | One core, s | Two cores, s | Serial share | {peaks} |\n" + "|---" * 7 + "|")
    for name in options.workloads:
        write_source(source := folder / "source.parquet", WORKLOADS[name], options.rows)
        for mode in MODES:
            table, args = folder / mode, (source, *flags_of(WORKLOADS[name]))
            turns = [[merge_on(cores[:n], n, table, *args).seconds for n in (1, 2)] for _ in range(options.runs)]
            one, two = map(statistics.median, zip(*turns, strict=True))
            crowded = [merge_on(cores, MANY_THREADS, table, *args, pool_mib=pool_mib) for pool_mib in (150, 16)]
            within_bound &= not any(run.over_bound for run in crowded)
            figures = f"{one:.3f} | {two:.3f} | {2 * two / one - 1:.0%} | {crowded[0].peak_mib} | {crowded[1].peak_mib}"
            print(f"| {name} | {mode} | {figures} |", flush=True)
    sys.exit(0 if within_bound else "a merge passed its pool by 100 MiB")


if __name__ == "__main__":
    main()
