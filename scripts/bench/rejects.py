"""Measures what --rejects costs clean data, and the memory of a source that is all bad. Run it through bench.sh."""

from __future__ import annotations

import argparse
import statistics
import sys
from pathlib import Path

import numpy as np
import pyarrow.csv as csv
import pyarrow.parquet as pq

from bench.data import ROWS_PER_GROUP, orders, write_table
from bench.measure import Measured, clone, measure

TARGET = 1.05


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--runs", type=int, default=7)
    args = parser.parse_args()

    folder, failures = args.folder, []
    write_table(folder / "plain", args.rows)
    measure("merge", folder / "base", folder / "plain", "--on", "id")
    changes = orders(args.rows // 2 + np.arange(args.rows), revision=1)
    pq.write_table(changes, folder / "source.parquet", row_group_size=ROWS_PER_GROUP)
    csv.write_csv(changes, folder / "source.csv")
    rejecting = ["--rejects", folder / "rejects.csv"]

    def merge(source: str, *flags: object) -> Measured:
        return measure("merge", clone(folder / "base", folder / "table"), folder / source, *flags)

    print("| Clean source | Processor seconds | With `--rejects` | Ratio |\n|---|--:|--:|--:|")
    for source in ("source.parquet", "source.csv"):
        pairs = [(merge(source).cpu_seconds, merge(source, *rejecting).cpu_seconds) for _ in range(args.runs)]
        plain, guarded = (statistics.median(column) for column in zip(*pairs, strict=True))
        print(f"| `{source}` | {plain:.2f} | {guarded:.2f} | {guarded / plain:.2f} |", flush=True)
        if guarded > TARGET * plain:
            failures.append(f"--rejects costs {source} more than {TARGET - 1:.0%}")

    run = merge("source.csv", *rejecting, "--max-rejects", "100%", "--derive", "qty=cast(note as int)")
    print(f"\nRejecting all {args.rows:,} rows took {run.cpu_seconds:.1f} processor seconds and {run.peak_mib} MiB.")
    if run.over_bound:
        failures.append("rejecting every row passed the pool by 100 MiB")
    sys.exit("; ".join(failures) or 0)


if __name__ == "__main__":
    main()
