"""Times each workload in each mode, and checks its rows against DuckDB's SQL. Run it through bench.sh."""

from __future__ import annotations

import argparse
import shutil
import statistics
import sys
from pathlib import Path

from bench.data import WORKLOADS, Workload, write_source, write_table
from bench.measure import Measured, clone, measure
from support import connect_duckdb

MODES = ["rewrite", "deletion-vectors", "indexed"]


def load(folder: Path, pool_mib: int) -> None:
    """Makes a table for each mode from the same data files."""
    made = measure("merge", folder / "rewrite", folder / "plain", "--on", "id", pool_mib=pool_mib)
    print(f"Creation took {made.seconds:.2f} s and {made.peak_mib} MiB.\n")
    measure("set", clone(folder / "rewrite", folder / "deletion-vectors"), "--write-mode", "deletion-vectors")
    clone(folder / "deletion-vectors", folder / "indexed")
    for key in sorted({workload.on for workload in WORKLOADS.values()}):
        measure("index", "create", folder / "indexed", "--on", key, pool_mib=pool_mib)


def digest(rows: str) -> object:
    return connect_duckdb().sql(f"select count(*), sum(hash(r)) from ({rows}) r").fetchone()


def expected_rows(plain: Path, source: Path, workload: Workload) -> str:
    old, new = f"'{plain}/*.parquet' t", f"'{source}' s"
    if workload.share == 1:
        return f"from {new}"
    if workload.columns:
        patched = ", ".join(f"if(s.id is null, t.{name}, s.{name}) as {name}" for name in workload.columns)
        return f"select t.* replace ({patched}) from {old} left join {new} on t.id = s.id"
    return f"from {new} union all from {old} where {workload.on} not in (select {workload.on} from {new})"


def summary(runs: list[Measured]) -> str:
    seconds, peak = statistics.median(run.seconds for run in runs), max(run.peak_mib for run in runs)
    written, spilled = (runs[-1].result[field] / 2**20 for field in ("bytes_written", "spill_bytes"))
    return f"{seconds:.3f} | {peak} | {written:.1f} | {spilled:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument(
        "--pools-mib", type=int, nargs="+", default=[150], help="several take turns, so that they compare"
    )
    parser.add_argument("--workloads", nargs="+", choices=list(WORKLOADS), default=list(WORKLOADS))
    args = parser.parse_args()

    folder, source, within_bound = args.folder, args.folder / "source.parquet", True
    write_table(folder / "plain", args.rows)
    load(folder, args.pools_mib[0])
    print(
        "| Workload | Mode | Pool MiB | Median seconds | Peak MiB | Written MiB | Spilled MiB |\n"
        "|---|---|---|---|---|---|---|"
    )
    for name in args.workloads:
        workload = WORKLOADS[name]
        write_source(source, workload, args.rows)
        expected = digest(expected_rows(folder / "plain", source, workload))
        for mode in MODES:
            runs: dict[int, list[Measured]] = {pool_mib: [] for pool_mib in args.pools_mib}
            for pool_mib in args.pools_mib * args.runs:
                table = clone(folder / mode, folder / "work")
                runs[pool_mib].append(
                    measure("merge", table, source, "--on", workload.on, *workload.flags, pool_mib=pool_mib)
                )
                if len(runs[pool_mib]) == 1 and digest(f"from delta_scan('{table}')") != expected:
                    sys.exit(f"{name} left the wrong rows in mode {mode}")
                shutil.rmtree(table)
            for pool_mib, repeats in runs.items():
                within_bound &= not any(run.over_bound for run in repeats)
                print(f"| {name} | {mode} | {pool_mib} | {summary(repeats)} |", flush=True)
    sys.exit(0 if within_bound else "a merge passed its pool by 100 MiB")


if __name__ == "__main__":
    main()
