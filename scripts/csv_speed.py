"""Times merges from CSV against DuckDB's conversion of the same file to Parquet, and checks their peak memory.

    scripts/csv_speed.sh [--rows N] [--repeat N] [--only speed|scanning|memory]

It exits 1 if a merge runs at less than 1.2 times DuckDB's speed, or outgrows its pool by 100 MiB.
"""

from __future__ import annotations

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.json

from bench.measure import Measured, clone, measure

MIB = 1 << 20
LEAST_RATIO = 1.2

COLUMNS = "id", "customer", "status", "amount", "day", "updated", "gift", "note"
ROWS = """
select i as id,
       (hash(i, 1) % 100000)::bigint as customer,
       ['new', 'paid', 'shipped', 'returned'][1 + (hash(i, 2, {seed}) % 4)::int] as status,
       (hash(i, 3, {seed}) % 10000000) / 100 as amount,
       date '2024-01-01' + (hash(i, 4) % 700)::int as day,
       timestamp '2024-01-01' + to_seconds((hash(i, 5, {seed}) % 60000000)::bigint) as updated,
       hash(i, 6) % 2 = 0 as gift,
       case hash(i, 7) % 10 when 0 then null when 1 then 'ring, then wait' else md5((i + {seed})::text) end as note
from range({first}, {first} + {rows}) t(i)
"""


def duckdb_seconds(statement: str) -> float:
    """The time of the statement alone, on a new connection."""
    with duckdb.connect() as db:
        db.execute("set enable_progress_bar = false")
        start = time.perf_counter()
        db.execute(statement)
        return time.perf_counter() - start


def write_rows(path: Path, rows: int, first: int = 0, seed: int = 0) -> Path:
    duckdb_seconds(f"copy ({ROWS.format(rows=rows, first=first, seed=seed)}) to '{path}'")
    return path


def merge(table: Path, source: Path, rows: int, pool_mib: int = 150, piped: bool = False) -> Measured:
    if piped:
        with subprocess.Popen(["cat", source], stdout=subprocess.PIPE) as feeder:
            run = measure("merge", table, "-", "--on", "id", pool_mib=pool_mib, stdin=feeder.stdout)
    else:
        run = measure("merge", table, source, "--on", "id", pool_mib=pool_mib)
    if run.result["inserted"] + run.result["updated"] != rows:
        sys.exit(f"the merge of {source.name} did not write {rows} rows: {run.result}")
    return run


def fresh_table(work: Path, copy_of: Path | None) -> Path:
    table = work / "table"
    shutil.rmtree(table, ignore_errors=True)
    return clone(copy_of, table) if copy_of else table


def speed(work: Path, base: Path, source: Path, rows: int, repeat: int) -> Iterator[bool]:
    """Takes turns between the two, and keeps the best time of each."""
    convert = f"copy (from read_csv('{source}')) to '{work / 'converted.parquet'}'"
    print("| Merge | Seconds | DuckDB converts | Relative speed | CPU seconds | DuckDB's | Peak MiB |")
    print("|" + "---|" * 7)
    for name, old in {"Create a table": None, "Update half, insert half": base}.items():
        theirs, their_cpu, ours = list[float](), list[float](), list[Measured]()
        for _ in range(repeat):
            start = time.process_time()
            theirs.append(duckdb_seconds(convert))
            their_cpu.append(time.process_time() - start)
            ours.append(merge(fresh_table(work, old), source, rows))
        best = min(ours, key=lambda run: run.seconds)
        ratio = min(theirs) / best.seconds
        figures = best.seconds, min(theirs), ratio, min(run.cpu_seconds for run in ours), min(their_cpu)
        print(f"| {name} |", *(f"{figure:.2f} |" for figure in figures), f"{best.peak_mib} |", flush=True)
        yield ratio >= LEAST_RATIO


def cpu_seconds(work: Callable[[], object], repeat: int) -> float:
    def once() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(repeat))


def scanning(base: Path, source: Path, repeat: int) -> None:
    """explain splits all of a source into columns of text, and parses only its keys. Arrow's JSON reader parses all."""
    data = np.fromfile(source, dtype=np.uint8)
    copy = data.copy()

    def by_arrow() -> object:
        if source.suffix == ".jsonl":
            return pyarrow.json.read_json(source, pyarrow.json.ReadOptions(use_threads=False))
        as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(COLUMNS, pa.string()))
        return pyarrow.csv.read_csv(source, pyarrow.csv.ReadOptions(use_threads=False), convert_options=as_text)

    ours = min(measure("explain", base, source, "--threads", 1).cpu_seconds for _ in range(repeat))
    times = ours, cpu_seconds(by_arrow, repeat), cpu_seconds(lambda: np.copyto(copy, data), repeat)
    print(f"| {source.name} |", " | ".join(f"{len(data) / 1e6 / seconds:.0f}" for seconds in times), "|", flush=True)


def memory(work: Path, base: Path, rows: int) -> Iterator[bool]:
    pool_mib = 16
    print(f"| Source, with a {pool_mib}MiB pool | MiB | Peak MiB, from a file | From a pipe |\n|---|---|---|---|")
    for name in ("large.csv", "large.csv.gz", "large.jsonl"):
        source = write_rows(work / name, rows, rows // 2, 1)
        runs = [merge(fresh_table(work, base), source, rows, pool_mib, piped) for piped in (False, True)]
        print(f"| {name} | {source.stat().st_size / MIB:.0f} | {runs[0].peak_mib} | {runs[1].peak_mib} |", flush=True)
        source.unlink()
        yield not any(run.over_bound for run in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--only", choices=["speed", "scanning", "memory"])
    options = parser.parse_args()
    rows, passed = options.rows, list[bool]()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        base, source = work / "base", work / "source.csv"
        merge(base, write_rows(source, rows), rows)
        if options.only in (None, "speed"):
            passed += speed(work, base, write_rows(source, rows, rows // 2, 1), rows, options.repeat)
        if options.only in (None, "scanning"):
            print("| MB for each CPU second | Ours | Arrow's reader | A copy in memory |\n|---|---|---|---|")
            for file in (source, work / "source.jsonl"):
                scanning(base, write_rows(file, rows), options.repeat)
                file.unlink()
        source.unlink(missing_ok=True)
        if options.only in (None, "memory"):
            passed += memory(work, base, rows)
    if not all(passed):
        sys.exit("a target was missed")


if __name__ == "__main__":
    main()
