"""Takes the peak memory of commands on long values and on many columns. Run it through bench.sh.

It fails if a command passes its pool by 100 MiB.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from bench.measure import Measured, clone, measure

RANDOM = np.random.default_rng(3)


def strings(count: int) -> pa.Array:
    """Each is 1 MiB of text, half of it random."""
    return pa.array([RANDOM.bytes(2**18).hex().ljust(2**20) for _ in range(count)])


def embeddings(count: int) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(RANDOM.random(count * 768, dtype=np.float32), 768)


@dataclass(frozen=True)
class Shape:
    rows: int
    group_rows: int
    values: Callable[[int], pa.Array]

    def groups(self, ids: np.ndarray) -> Iterator[pa.Table]:
        for some in np.split(ids, range(self.group_rows, len(ids), self.group_rows)):
            yield pa.table({"id": some, "value": self.values(len(some))})

    def write(self, path: Path, ids: np.ndarray) -> None:
        schema = next(self.groups(ids[:1])).schema
        with pq.ParquetWriter(path, schema) if path.suffix == ".parquet" else pa.ipc.new_stream(path, schema) as out:
            for group in self.groups(ids):
                out.write_table(group)


SHAPES = {"strings": Shape(2200, 550, strings), "embeddings": Shape(500_000, 125_000, embeddings)}


def floats(count: int) -> pa.Array:
    return pa.array(RANDOM.random(count))


def names(count: int) -> pa.Array:
    return pa.array([RANDOM.bytes(12).hex() for _ in range(count)])


def by_pyarrow(rows: pa.Table, path: Path) -> None:
    pq.write_table(rows, path)


def by_duckdb(rows: pa.Table, path: Path) -> None:
    duckdb.execute("SET enable_progress_bar = false")
    duckdb.from_arrow(rows).write_parquet(str(path), compression="gzip")


def by_polars(rows: pa.Table, path: Path) -> None:
    pl.DataFrame(rows).write_parquet(path)


@dataclass(frozen=True)
class WideFile:
    """Columns in which no value repeats, so that each has as large a dictionary and pages as its writer makes."""

    rows: int
    columns: int
    values: Callable[[int], pa.Array]
    writer: Callable[[pa.Table, Path], None]

    def write(self, path: Path, ids: np.ndarray) -> None:
        values = self.values(len(ids) + self.columns)
        columns = {f"c{n}": values.slice(n, len(ids)) for n in range(self.columns)}
        self.writer(pa.table({"id": ids, "part": ids % 300, **columns}), path)


WIDE_FILES = {
    "pyarrow": WideFile(140_000, 400, floats, by_pyarrow),
    "pyarrow-text": WideFile(8_000, 2000, names, by_pyarrow),
    "duckdb": WideFile(16_000, 2000, floats, by_duckdb),
    "polars": WideFile(8_000, 2000, names, by_polars),
}

Runs = Iterator[tuple[str, Measured]]


def long_values(folder: Path, pool_mib: int) -> Runs:
    table, work, changes = folder / "table", folder / "work", folder / "changes.parquet"
    run = partial(measure, pool_mib=pool_mib)
    yield "create", run("merge", table, folder / "rows.parquet", "--on", "id")
    yield "explain --analyze", run("explain", table, changes, "--analyze", "--when-matched", "update if changed")
    yield "merge, rewrite", run("merge", clone(table, work), changes)
    run("set", clone(table, work), "--write-mode", "deletion-vectors", "--change-feed")
    with subprocess.Popen(["cat", folder / "changes.arrows"], stdout=subprocess.PIPE) as pipe:
        yield "merge from a pipe, vectors and feed", run("merge", work, "-", stdin=pipe.stdout)
    shutil.rmtree(work)
    yield "scan to Parquet", run("scan", table, "-o", folder / "export.parquet")
    (folder / "export.parquet").unlink()
    shutil.rmtree(table)


def many_columns(folder: Path, pool_mib: int) -> Runs:
    """The other writer's file is a source first, and then the data of a table."""
    table, work, rows, changes = folder / "table", folder / "work", folder / "rows.parquet", folder / "changes.parquet"
    run = partial(measure, pool_mib=pool_mib)
    yield "create in 300 partitions", run("merge", work, rows, "--on", "id", "--partition-by", "part")
    shutil.rmtree(work)
    table.mkdir()
    os.link(rows, table / rows.name)
    yield "init", run("init", table, "--on", "id")
    yield "verify", run("verify", table)
    yield "scan to Parquet", run("scan", table, "-o", folder / "export.parquet")
    (folder / "export.parquet").unlink()
    yield "merge, rewrite", run("merge", clone(table, work), changes)
    run("set", clone(table, work), "--write-mode", "deletion-vectors", "--change-feed")
    yield "merge, vectors and feed", run("merge", work, changes)
    yield "compact --sort-by", run("compact", work, "--sort-by", "c0")
    shutil.rmtree(work)
    shutil.rmtree(table)


def prepare(name: str, folder: Path) -> Callable[[Path, int], Runs]:
    """Writes the rows and the changes, and returns the commands for them."""
    shape = SHAPES.get(name) or WIDE_FILES[name]
    shape.write(folder / "rows.parquet", np.arange(shape.rows))
    changed = RANDOM.choice(shape.rows * 5 // 4, shape.rows // 4, replace=False)
    shape.write(folder / "changes.parquet", changed)
    if name in WIDE_FILES:
        return many_columns
    shape.write(folder / "changes.arrows", changed)
    return long_values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pools-mib", type=int, nargs="+", default=[150, 16])
    parser.add_argument("--shapes", nargs="+", choices=[*SHAPES, *WIDE_FILES], default=[*SHAPES, *WIDE_FILES])
    parser.add_argument("--cores", type=int, default=32, help="how many the process is told that the machine has")
    args = parser.parse_args()
    os.environ["GOMAXPROCS"] = str(args.cores)

    within_bound = True
    print("| Rows | Pool MiB | Command | Seconds | Peak MiB |\n|---|---|---|---|---|")
    for name in args.shapes:
        commands = prepare(name, args.folder)
        for pool_mib in args.pools_mib:
            for label, run in commands(args.folder, pool_mib):
                within_bound &= not run.over_bound
                peak = f"{run.peak_mib}{' (over)' * run.over_bound}"
                print(f"| {name} | {pool_mib} | {label} | {run.seconds:.1f} | {peak} |", flush=True)
    sys.exit(0 if within_bound else "a command passed its pool by 100 MiB")


if __name__ == "__main__":
    main()
