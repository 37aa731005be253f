"""Takes the peak memory of commands on wide rows, and fails if one passes its pool by 100 MiB. Run it through bench.sh."""

from __future__ import annotations

import argparse
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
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

    def write(self, path: Path, ids: np.ndarray) -> Path:
        schema = next(self.groups(ids[:1])).schema
        with pq.ParquetWriter(path, schema) if path.suffix == ".parquet" else pa.ipc.new_stream(path, schema) as out:
            for group in self.groups(ids):
                out.write_table(group)
        return path


SHAPES = {"strings": Shape(2200, 550, strings), "embeddings": Shape(500_000, 125_000, embeddings)}


def commands(folder: Path, pool_mib: int) -> Iterator[tuple[str, Measured]]:
    table, work, changes = folder / "table", folder / "work", folder / "changes.parquet"

    def run(*args: object) -> Measured:
        return measure(*args, pool_mib=pool_mib)

    yield "create", run("merge", table, folder / "rows.parquet", "--on", "id")
    yield "explain --analyze", run("explain", table, changes, "--analyze", "--when-matched", "update if changed")
    yield "merge, rewrite", run("merge", clone(table, work), changes)
    run("set", clone(table, work), "--write-mode", "deletion-vectors", "--change-feed")
    with subprocess.Popen(["cat", folder / "changes.arrows"], stdout=subprocess.PIPE) as pipe:
        yield "merge from a pipe, vectors and feed", measure("merge", work, "-", pool_mib=pool_mib, stdin=pipe.stdout)
    shutil.rmtree(work)
    yield "scan to Parquet", run("scan", table, "-o", folder / "export.parquet")
    (folder / "export.parquet").unlink()
    shutil.rmtree(table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pools-mib", type=int, nargs="+", default=[150, 16])
    parser.add_argument("--shapes", nargs="+", choices=list(SHAPES), default=list(SHAPES))
    args = parser.parse_args()

    within_bound = True
    print("| Rows | Pool MiB | Command | Seconds | Peak MiB |\n|---|---|---|---|---|")
    for name in args.shapes:
        shape = SHAPES[name]
        shape.write(args.folder / "rows.parquet", np.arange(shape.rows))
        changed = RANDOM.choice(shape.rows * 5 // 4, shape.rows // 4, replace=False)
        for source in ("changes.parquet", "changes.arrows"):
            shape.write(args.folder / source, changed)
        for pool_mib in args.pools_mib:
            for label, run in commands(args.folder, pool_mib):
                within_bound &= not run.over_bound
                peak = f"{run.peak_mib}{' (over)' * run.over_bound}"
                print(f"| {name} | {pool_mib} | {label} | {run.seconds:.1f} | {peak} |", flush=True)
    sys.exit(0 if within_bound else "a command passed its pool by 100 MiB")


if __name__ == "__main__":
    main()
