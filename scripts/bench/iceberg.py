"""Times each workload on Iceberg, against Delta, DuckDB's MERGE and pyiceberg's upsert. Run it through bench.sh."""

from __future__ import annotations

import argparse
import os
import shutil
import statistics
import sys
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.data import WORKLOADS, Workload, write_source, write_table
from bench.measure import Measured, clone, measure
from bench.peers import merged_rows
from bench.speed import HALF_OF_MEMORY_MIB, CutOff, Run, flags_of, run_peer
from iceberg.engines import DUCKDB, NAMESPACE, Table, connect_pyiceberg
from stress.history import age
from support import connect_duckdb

NAMES = [name for name, workload in WORKLOADS.items() if workload.table == "orders"]
PARTS = ["formats", "pyiceberg", "history"]
# A short merge is repeated until it has run for so long, or so often.
ENOUGH_SECONDS, MOST_RUNS = 0.6, 7
DIGEST = "select count(*), sum(hash(id, amount, qty)) from "


@dataclass(frozen=True)
class Subject:
    """A table that can be put back as it was made. It stays in one place, since Iceberg's paths are absolute."""

    folder: Path
    table_format: str

    def create(self, plain: Path, pool_mib: int) -> Subject:
        measure("merge", self.folder, plain, "--on", "id", "--table-format", self.table_format, pool_mib=pool_mib)
        clone(self.folder, self.folder.with_suffix(".rewrite"))
        measure("set", self.folder, "--write-mode", "deletion-vectors")
        clone(self.folder, self.folder.with_suffix(".deletion-vectors"))
        return self

    def fresh(self, mode: str) -> Table:
        return Table(self.folder.name, clone(self.folder.with_suffix(f".{mode}"), self.folder))

    def fresh_in_catalog(self, mode: str) -> Table:
        self.fresh(mode)
        table, latest = Table(f"t_{uuid.uuid4().hex}"), max(self.folder.glob("metadata/v*.metadata.json"))
        connect_pyiceberg().register_table((NAMESPACE, table.name), str(latest))
        return table


def describe(run: Run, base: Run | None = None) -> str:
    return f"{run.seconds:.3g} s, {run.peak_mib} MiB" + (f" ({run.seconds / base.seconds:.2f}x)" if base else "")


@dataclass(frozen=True)
class Trial:
    """One workload on a table of some size."""

    name: str
    source: Path
    digest: object
    pool_mib: int

    @staticmethod
    def prepare(folder: Path, name: str, rows: int, pool_mib: int) -> Trial:
        source = folder / "source.parquet"
        write_source(source, WORKLOADS[name], rows)
        expected = merged_rows(f"{folder}/plain/*.parquet", source, WORKLOADS[name])
        return Trial(name, source, connect_duckdb().sql(f"{DIGEST} ({expected})").fetchone(), pool_mib)

    @property
    def workload(self) -> Workload:
        return WORKLOADS[self.name]

    def check(self, table: Table) -> None:
        if table.directory and (table.directory / "_delta_log").exists():
            return  # bench.sh speed checks these
        if tuple(DUCKDB.run(table, DIGEST + "{t}").to_pylist()[0].values()) != self.digest:
            sys.exit(f"{self.name} left the wrong rows in {table}")

    def ours(self, mode: str, *fresh_tables: Callable[[str], Table]) -> list[Run]:
        """The tables take turns, so that all meet the same noise."""
        runs: list[list[Measured]] = [[] for _ in fresh_tables]
        while sum(run.seconds for run in runs[0]) < ENOUGH_SECONDS and len(runs[0]) < MOST_RUNS:
            for fresh, done in zip(fresh_tables, runs, strict=True):
                table, flags = fresh(mode), flags_of(self.workload)
                os.sync()
                done.append(measure("merge", table, self.source, *flags, pool_mib=self.pool_mib))
                if done[-1].over_bound:
                    sys.exit(f"{self.name} passed its pool by 100 MiB in {table}")
                if len(done) == 1:
                    self.check(table)
        return [Run(statistics.median(run.seconds for run in done), max(run.peak_mib for run in done)) for done in runs]

    def theirs(self, engine: str, table: Table, ours: Run, timeout: float) -> str:
        words = engine, table.name, self.source, self.name
        try:
            run = run_peer(*words, most_seconds=timeout, most_mib=HALF_OF_MEMORY_MIB, program="bench.iceberg_peers")
        except CutOff as reason:
            return str(reason)
        if engine == "duckdb" or not self.workload.is_snapshot:  # pyiceberg's upsert cannot delete
            self.check(table)
        return describe(run, ours)


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_head(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    print_row("Workload", *columns)
    print("|---|" + "--:|" * len(columns))


def compare_formats(folder: Path, args: argparse.Namespace) -> None:
    write_table(folder / "plain", args.rows)
    names = "delta", "iceberg", "iceberg-v3"
    delta, v2, v3 = (Subject(folder / name.replace("-", "_"), name).create(folder / "plain", args.pool_mib) for name in names)
    title = f"{args.rows:,} rows. Our ratios are to Delta in the same mode, and DuckDB's is to ours in the catalog."
    columns = "Delta, rewrite", "Iceberg, rewrite", "Delta, vectors", "Iceberg 2, vectors", "Iceberg 3, vectors"
    print_head(title, *columns, "Iceberg 2, vectors, in the catalog", "DuckDB, in the catalog")
    for name in args.workloads:
        trial, cells = Trial.prepare(folder, name, args.rows, args.pool_mib), [name]
        for mode, others in ("rewrite", [v2.fresh]), ("deletion-vectors", [v2.fresh, v3.fresh, v2.fresh_in_catalog]):
            on_delta, *on_iceberg = trial.ours(mode, delta.fresh, *others)
            cells += [describe(on_delta), *(describe(run, on_delta) for run in on_iceberg)]
        print_row(*cells, trial.theirs("duckdb", v2.fresh_in_catalog("deletion-vectors"), on_iceberg[-1], args.timeout))


def compare_with_pyiceberg(folder: Path, args: argparse.Namespace) -> None:
    write_table(folder / "plain", args.pyiceberg_rows)
    subject = Subject(folder / "small", "iceberg").create(folder / "plain", args.pool_mib)
    print_head(f"{args.pyiceberg_rows:,} rows in the catalog, and both rewrite files.", "mergeinsert", "pyiceberg")
    for name in args.workloads:
        if WORKLOADS[name].columns:
            continue  # its upsert needs every column
        trial = Trial.prepare(folder, name, args.pyiceberg_rows, args.pool_mib)
        (ours,) = trial.ours("rewrite", subject.fresh_in_catalog)
        print_row(name, describe(ours), trial.theirs("pyiceberg", subject.fresh_in_catalog("rewrite"), ours, args.timeout))


def compare_ages(folder: Path, args: argparse.Namespace) -> None:
    print()
    age(folder, "iceberg", "deletion-vectors", args.merges, check_time=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--workloads", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--pyiceberg-rows", type=int, default=200_000)
    parser.add_argument("--merges", type=int, default=1000, help="the age of the table in the part 'history'")
    parser.add_argument("--pool-mib", type=int, default=150)
    parser.add_argument("--timeout", type=float, default=30, help="the seconds after which another engine is stopped")
    args = parser.parse_args()
    for part, compare in zip(PARTS, (compare_formats, compare_with_pyiceberg, compare_ages), strict=True):
        if part in args.parts:
            compare(args.folder / part, args)
            shutil.rmtree(args.folder / part)


if __name__ == "__main__":
    main()
