"""Times each workload on mergeinsert and on other engines, and checks our rows against SQL. Run it through bench.sh."""

from __future__ import annotations

import argparse
import dataclasses
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.data import SHAPES, WORKLOADS, Workload, write_source, write_table, write_text
from bench.measure import ALLOWANCE_MIB, clone, measure
from bench.peers import IS_NEWER, PEERS, merged_rows
from support import connect_duckdb

OURS = ["rewrite", "vectors", "indexed"]
RIVALS = {"rewrite": "delta-rs", "vectors": "ducklake", "indexed": "vectors"}
MIB = 2**20
HALF_OF_MEMORY_MIB = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2 // MIB


class CutOff(Exception):
    """A peer was stopped, or failed."""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mib: int
    written_mib: float = 0
    spilled_mib: float = 0


def digest(rows: str) -> object:
    return connect_duckdb().sql(f"select count(*), sum(hash(r)) from ({rows}) r").fetchone()


def folder_mib(folder: Path, only_new: bool = False) -> float:
    """A file that a clone shares with its original has two links. DuckLake's catalog is copied, and not counted."""
    files = [file.stat() for file in folder.rglob("*") if file.is_file() and file.name != "catalog"]
    return sum(file.st_size for file in files if not only_new or file.st_nlink == 1) / MIB


def memory_mib(pid: int, field: str) -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return max((int(line.split()[1]) // 1024 for line in lines if line.startswith(field)), default=0)


def run_peer(*words: object, most_seconds: float, most_mib: int, program: str = "bench.peers") -> Run:
    command = [sys.executable, "-m", program, *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as peer:
        deadline, peak_mib = time.monotonic() + most_seconds, 0
        while peer.poll() is None:
            peak_mib = max(peak_mib, memory_mib(peer.pid, "VmHWM"))
            if peak_mib > most_mib or time.monotonic() > deadline:
                peer.kill()
                raise CutOff("out of memory" if peak_mib > most_mib else f"over {most_seconds:g}")
            time.sleep(0.05)
        if peer.returncode != 0:
            raise CutOff("failed")
        return Run(float(peer.communicate()[0].split()[-1]), peak_mib)


def made_once(path: Path, make: Callable[[Path], object]) -> Path:
    """Makes a file or a folder unless an earlier run has. It gets its name only when it is complete."""
    if not path.exists():
        draft = path.with_name(f"draft-{path.name}")
        shutil.rmtree(draft, ignore_errors=True)
        make(draft)
        draft.rename(path)
    return path


class Bench:
    """Data and peers' tables are kept in `kept`. Our own tables depend on the binary, so they go in `scratch`."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.scratch = args, args.folder
        self.kept = (args.keep or args.folder).resolve() / f"{args.rows}-rows"
        self.kept.mkdir(parents=True, exist_ok=True)
        self.failures: list[str] = []

    def plain(self, table: str) -> Path:
        shape = SHAPES[table]
        rows = round(self.args.rows * shape.share)
        return made_once(self.kept / shape.rows.__name__, lambda path: write_table(path, rows, shape))

    def source(self, workload: Workload, format: str) -> Path:
        name = next(name for name, other in WORKLOADS.items() if same_rows(other, workload))
        rows = round(self.args.rows * workload.shape.share)
        parquet = made_once(self.kept / f"{name}.parquet", lambda path: write_source(path, workload, rows))
        return made_once(parquet.with_suffix(f".{format}"), lambda path: write_text(path, parquet))

    def table(self, engine: str, table: str) -> Path:
        if engine in OURS:
            return made_once(self.scratch / f"{table}.{engine}", lambda path: self.load_ours(path, engine, table))
        table, plain = table if not SHAPES[table].writer else SHAPES[table].rows.__name__, self.plain(table)
        return made_once(
            self.kept / f"{table}.{engine}",
            lambda path: run_peer(engine, "load", path, plain, table, most_seconds=900, most_mib=self.args.most_mib),
        )

    def load_ours(self, path: Path, engine: str, table: str) -> None:
        shape = SHAPES[table]
        if engine == "indexed":
            clone(self.table("vectors", table), path)
            for key in {",".join(workload.key) for workload in WORKLOADS.values() if workload.table == table}:
                measure("index", "create", path, "--on", key)
        elif engine == "vectors":
            measure("set", clone(self.table("rewrite", table), path), "--write-mode", "deletion-vectors")
        elif shape.writer == "delta-rs":
            clone(self.table("delta-rs", table), path)
        elif shape.writer == "duckdb":
            measure("init", clone(self.table("duckdb", table) / "old", path))
        else:
            partitions = ["--partition-by", shape.partition_by] if shape.partition_by else []
            measure(
                "merge", path, self.plain(table), "--on", shape.key, "--compression", shape.compression, *partitions
            )

    def merge(self, engine: str, name: str, pool_mib: int) -> Run:
        """Merges into a fresh copy of the engine's table, which it leaves in `work`."""
        workload = WORKLOADS[name]
        source, original = self.source(workload, workload.format), self.table(engine, workload.table)
        work = clone(original, self.scratch / "work")
        if engine == "ducklake":  # it changes its catalog in place
            (work / "catalog").unlink()
            shutil.copy(original / "catalog", work)
        os.sync()
        if engine in PEERS:
            run = run_peer(
                engine, "merge", work, source, name, most_seconds=self.args.timeout, most_mib=self.args.most_mib
            )
        else:
            ours = measure("merge", work, source, *flags_of(workload), pool_mib=pool_mib)
            run = Run(ours.seconds, ours.peak_mib, spilled_mib=ours.result["spill_bytes"] / MIB)
            if ours.over_bound:
                self.failures.append(f"{name} in mode {engine} passed its pool by {ALLOWANCE_MIB} MiB")
        return dataclasses.replace(run, written_mib=folder_mib(work, only_new=True))

    def repeat(self, engine: str, name: str, pool_mib: int) -> Run:
        """The median time and the highest peak. A slow engine gets fewer runs."""
        runs: list[Run] = []
        while len(runs) < self.args.runs and sum(run.seconds for run in runs) < self.args.patience:
            runs.append(self.merge(engine, name, pool_mib))
        seconds, peak_mib = statistics.median(run.seconds for run in runs), max(run.peak_mib for run in runs)
        return dataclasses.replace(runs[-1], seconds=seconds, peak_mib=peak_mib)

    def expected(self, workload: Workload) -> tuple[str, object]:
        """The columns of a workload's table, and the digest of its rows after the merge."""
        rows = merged_rows(f"{self.plain(workload.table)}/*.parquet", self.source(workload, "parquet"), workload)
        return ", ".join(connect_duckdb().sql(rows).columns), digest(rows)

    def report(self, name: str) -> None:
        workload, seconds = WORKLOADS[name], {}
        columns, expected = self.expected(workload) if self.args.check else ("", None)
        for engine in self.args.engines:
            for pool_mib in self.args.pools_mib if engine in OURS else [0]:
                label = f"{engine}, {pool_mib}MiB" if pool_mib and len(self.args.pools_mib) > 1 else engine
                try:
                    run = self.repeat(engine, name, pool_mib)
                except CutOff as reason:
                    print(f"| {name} | {label} | {reason} | | | | | |", flush=True)
                    continue
                if (
                    engine in self.args.check
                    and digest(f"select {columns} from delta_scan('{self.scratch}/work')") != expected
                ):
                    self.failures.append(f"{name} left the wrong rows in mode {engine}")
                seconds[engine], rival = run.seconds, RIVALS.get(engine, "")
                lead = f"{seconds[rival] / run.seconds:.2f}x {rival}" if rival in seconds else ""
                sizes = f"{run.written_mib:.1f} | {run.spilled_mib:.0f} | {folder_mib(self.table(engine, workload.table)):.1f}"
                print(f"| {name} | {label} | {run.seconds:.3f} | {lead} | {run.peak_mib} | {sizes} |", flush=True)


def same_rows(a: Workload, b: Workload) -> bool:
    """Whether two workloads have the same rows in their sources."""
    return a.shape.rows == b.shape.rows and dataclasses.replace(a, table=b.table, on=b.on, format=b.format) == b


def flags_of(workload: Workload) -> list[str]:
    flags = ["--on", ",".join(workload.key)]
    if workload.columns:
        flags += ["--when-not-matched", "ignore"]
    if workload.is_snapshot:
        flags += ["--when-matched", f"update if {IS_NEWER}", "--when-not-matched-by-source", "delete"]
    return flags


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--keep", type=Path, help="a folder for the data and the peers' tables, to use them again")
    parser.add_argument(
        "--rows", type=int, default=10_000_000, help="of the table of orders; the others are in proportion"
    )
    parser.add_argument("--workloads", nargs="+", choices=list(WORKLOADS), default=list(WORKLOADS))
    parser.add_argument("--engines", nargs="+", choices=[*PEERS, *OURS], default=["ducklake", "delta-rs", *OURS])
    parser.add_argument(
        "--check", nargs="*", choices=OURS, default=OURS, help="the modes whose rows are compared with SQL's"
    )
    parser.add_argument("--pools-mib", type=int, nargs="+", default=[150])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--patience", type=float, default=5, help="seconds after which a merge is not repeated")
    parser.add_argument("--timeout", type=float, default=30, help="seconds after which a peer is stopped")
    parser.add_argument("--most-mib", type=int, default=HALF_OF_MEMORY_MIB, help="memory at which a peer is stopped")
    bench = Bench(parser.parse_args())

    print("| Workload | Engine | Seconds | Speed | Peak MiB | Written MiB | Spilled MiB | Table MiB |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for name in bench.args.workloads:
        bench.report(name)
    sys.exit("\n".join(bench.failures) or 0)


if __name__ == "__main__":
    main()
