"""Times apply and history rows against the plain merge of the same rows, and checks their rows with DuckDB's SQL."""

from __future__ import annotations

import argparse
import statistics
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench.data import ROWS_PER_GROUP, orders, write_table
from bench.measure import Measured, clone, measure
from bench.speed import digest

LOG = ("--op-column", "op", "--sequence-by", "ts")
ROWS = ("--exclude", "op", "--dedupe-by", "ts")
# The table that each command starts from, the command, and its flags. The first is what the others are held against.
COMMANDS = {
    "merge": ("latest", "merge", ROWS),
    "apply": ("latest", "apply", LOG),
    "merge --scd2": ("history", "merge", ROWS),
    "apply --scd2": ("history", "apply", LOG),
}


def write_log(path: Path, table_rows: int, events: int) -> None:
    """Shuffled events: a tenth insert, a tenth delete, and the rest update rows picked at random, some of them twice."""
    random = np.random.default_rng(3)
    ops = random.choice(["I", "D", "U"], events, p=[0.1, 0.1, 0.8])
    ids = np.where(ops == "I", table_rows + np.arange(events), random.integers(table_rows, size=events))
    order = np.argsort(ids, kind="stable")
    revisions = np.empty(events, np.int64)
    revisions[order] = 1 + np.arange(events) - np.searchsorted(ids[order], ids[order])
    pq.write_table(orders(ids, revisions).append_column("op", pa.array(ops)), path, row_group_size=ROWS_PER_GROUP)


def check(table: Path, plain: Path, log: Path, name: str) -> None:
    start, command, _ = COMMANDS[name]
    expected = (
        f"select * exclude (op) from (select *, 'I' as op from '{plain}/*.parquet' union all from '{log}') "
        f"qualify ts = max(ts) over (partition by id) and (op != 'D' or {command == 'merge'})"
    )
    found = f"from delta_scan('{table}')"
    if start == "history":
        found = f"select * exclude (valid_from, valid_to) {found} where valid_to is null"
    if digest(found) != digest(expected):
        sys.exit(f"{name} left the wrong rows")


def medians(runs: list[Measured]) -> tuple[float, float]:
    return statistics.median(run.seconds for run in runs), statistics.median(run.cpu_seconds for run in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--pool-mib", type=int, default=150)
    args = parser.parse_args()

    folder, plain, log = args.folder, args.folder / "plain", args.folder / "log.parquet"
    write_table(plain, args.rows)
    write_log(log, args.rows, args.rows // 10)
    measure("merge", folder / "latest", plain, "--on", "id")
    measure("merge", folder / "history", plain, "--on", "id", "--scd2", "--as-of", "2020-01-01")
    print("| Mode | Command | Seconds | Ratio | CPU seconds | Ratio | Peak MiB |\n|---|---|--:|--:|--:|--:|--:|")
    within_bound = True
    for mode in ("rewrite", "deletion-vectors"):
        runs: dict[str, list[Measured]] = {name: [] for name in COMMANDS}
        for name in list(COMMANDS) * args.runs:
            start, command, flags = COMMANDS[name]
            table = clone(folder / start, folder / "work")
            measure("set", table, "--write-mode", mode)
            runs[name].append(measure(command, table, log, *flags, pool_mib=args.pool_mib))
            if len(runs[name]) == 1:
                check(table, plain, log, name)
        plain_seconds, plain_cpu = medians(runs["merge"])
        for name, repeats in runs.items():
            (seconds, cpu), peak = medians(repeats), max(run.peak_mib for run in repeats)
            within_bound &= not any(run.over_bound for run in repeats)
            ratios = f"{seconds:.2f} | {seconds / plain_seconds:.2f} | {cpu:.2f} | {cpu / plain_cpu:.2f}"
            print(f"| {mode} | `{name}` | {ratios} | {peak} |", flush=True)
    sys.exit(0 if within_bound else "a command passed its pool by 100 MiB")


if __name__ == "__main__":
    main()
