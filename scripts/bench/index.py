"""Times merges into a table with indexes on `id` and `uid` against the same table without. Run it through bench.sh."""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np

from bench.cores import SEVEN
from bench.data import WORKLOADS, write_source, write_table
from bench.measure import clone, measure
from bench.speed import flags_of
from clock import processor_seconds

# Each case is a workload, and the flags that take the place of its own.
CASES: dict[str, tuple[str, list[str]]] = {name: (name, []) for name in SEVEN} | {
    "trickle by uid": ("trickle", ["--on", "uid"]),
    "the same with --target-where": ("trickle", ["--on", "uid", "--target-where", "qty < 900"]),
    "the same with a by-source clause": (
        "trickle",
        ["--on", "uid", "--when-not-matched-by-source", "delete if id < 100"],
    ),
}


def timed_merge(table: Path, *args: object) -> tuple[float, float]:
    """Merges into a copy, and returns the seconds on the clock and of the processor."""
    work, before = clone(table, table.with_name("work")), processor_seconds()
    return measure("merge", work, *args).seconds, processor_seconds() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    folder, source = options.folder, options.folder / "source.parquet"
    tables = [folder / "without", folder / "with"]
    write_table(folder / "plain", options.rows)
    measure("merge", tables[0], folder / "plain", "--on", "id", "--write-mode", "deletion-vectors")
    clone(*tables)
    for key in ("id", "uid"):
        measure("index", "create", tables[1], "--on", key)

    print("| Merge | Without, s | With, s | Ratio | Ratio of processor time |\n|---|---|---|---|---|")
    for label, (name, more) in CASES.items():
        write_source(source, WORKLOADS[name], options.rows)
        flags = more or flags_of(WORKLOADS[name])
        turns = [[timed_merge(table, source, *flags) for table in tables] for _ in range(options.runs)]
        (without, without_cpu), (indexed, indexed_cpu) = np.median(turns, axis=0)
        ratios = f"{indexed / without:.2f} | {indexed_cpu / without_cpu:.2f}"
        print(f"| {label} | {without:.3f} | {indexed:.3f} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
