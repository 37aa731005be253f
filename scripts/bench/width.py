"""Sorts the same number of cells in tables of different widths, and takes the CPU time. Run it through bench.sh.

It fails if a cell of a wide table costs three times one of the first, or a sort passes its pool by 100 MiB.
"""

from __future__ import annotations

import argparse
import shutil
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from bench.measure import clone, measure
from bench.memory import WideFile, by_pyarrow, floats, names

MOST_TIMES = 3
KINDS = {"numbers": floats, "text": names}


def create(folder: Path, kind: str, columns: int, cells: int) -> Path:
    table, source = folder / f"{kind}-{columns}", folder / "rows.parquet"
    rows = cells // columns
    WideFile(rows, columns, KINDS[kind], by_pyarrow).write(source, np.arange(rows))
    measure("merge", table, source, "--on", "id")
    source.unlink()
    return table


def check_order(table: Path, rows: int) -> None:
    keys = table.with_suffix(".parquet")
    measure("scan", table, "--columns", "c0", "-o", keys)
    values = pq.read_table(keys)["c0"].to_pylist()
    keys.unlink()
    if len(values) != rows or values != sorted(values):
        sys.exit(f"{table} does not have its {rows} rows in order")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cells", type=int, default=10_000_000)
    parser.add_argument("--columns", type=int, nargs="+", default=[200, 2000])
    parser.add_argument("--pools-mib", type=int, nargs="+", default=[150, 16])
    args = parser.parse_args()

    passed = True
    print("| Values | Pool MiB | Columns | CPU seconds | Times the first | Peak MiB |\n|---|--:|--:|--:|--:|--:|")
    for kind in KINDS:
        tables = {columns: create(args.folder, kind, columns, args.cells) for columns in args.columns}
        for pool_mib in args.pools_mib:
            first = 0.0
            for columns, table in tables.items():
                work = clone(table, args.folder / "work")
                run = measure("compact", work, "--sort-by", "c0", pool_mib=pool_mib)
                check_order(work, args.cells // columns)
                first = first or run.cpu_seconds
                times = run.cpu_seconds / first
                passed &= times <= MOST_TIMES and not run.over_bound
                print(f"| {kind} | {pool_mib} | {columns} | {run.cpu_seconds:.2f} | {times:.1f} | {run.peak_mib} |")
        for table in tables.values():
            shutil.rmtree(table)
    sys.exit(0 if passed else "a sort was too slow or too large")


if __name__ == "__main__":
    main()
