"""Takes the peak memory of commands on two very large values. Run it through bench.sh.

It fails if a peak is more than three times the size of one value.
"""

from __future__ import annotations

import argparse
import json
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench.measure import Measured, clone, measure

MOST_TIMES = 3
RANDOM = np.random.default_rng(5)
# A record of CSV or JSON has a limit of 64 MiB.
VALUE_BYTES, TEXT_VALUE_BYTES = 100_000_000, 64_000_000


def two_rows(size: int) -> pa.Table:
    """Half of each value is random, and half repeats."""
    values = [RANDOM.bytes(size // 4).hex().ljust(size) for _ in range(2)]
    return pa.table({"id": [1, 2], "part": [1, 2], "value": values})


def write_sources(folder: Path) -> None:
    pq.write_table(two_rows(VALUE_BYTES), folder / "rows.parquet")
    changes = two_rows(VALUE_BYTES)
    pq.write_table(changes, folder / "changes.parquet")
    with pa.ipc.new_stream(folder / "changes.arrows", changes.schema) as out:
        out.write_table(changes)
    rows = two_rows(TEXT_VALUE_BYTES).to_pylist()
    lines = [f'{row["id"]},{row["part"]},"{row["value"]}"\n' for row in rows]
    (folder / "changes.csv").write_text("".join(["id,part,value\n", *lines]))
    (folder / "changes.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def commands(folder: Path, pool_mib: int) -> Iterator[tuple[str, int, Measured]]:
    """Gives each command with the size of its values."""
    table, split, work = folder / "table", folder / "split", folder / "work"
    rows, changes = folder / "rows.parquet", folder / "changes.parquet"

    def run(*args: object) -> Measured:
        return measure(*args, pool_mib=pool_mib)

    def update(target: Path, source: Path) -> Measured:
        done = run("merge", target, source)
        if done.result["updated"] != 2:
            sys.exit(f"{source.name} did not update two rows: {done.result}")
        return done

    yield "insert", VALUE_BYTES, run("merge", table, rows, "--on", "id")
    yield "insert in two partitions", VALUE_BYTES, run("merge", split, rows, "--on", "id", "--partition-by", "part")
    yield "update, rewrite", VALUE_BYTES, update(clone(table, work), changes)
    yield "update in two files, rewrite", VALUE_BYTES, update(clone(split, work), changes)
    run("set", clone(table, work), "--write-mode", "deletion-vectors")
    yield "update, vectors", VALUE_BYTES, update(work, changes)
    yield "update from Arrow", VALUE_BYTES, update(clone(table, work), folder / "changes.arrows")
    yield "update from CSV", TEXT_VALUE_BYTES, update(clone(table, work), folder / "changes.csv")
    yield "update from JSON Lines", TEXT_VALUE_BYTES, update(clone(table, work), folder / "changes.jsonl")
    yield "compact --sort-by", VALUE_BYTES, run("compact", clone(table, work), "--sort-by", "id")
    for export in (folder / "export.parquet", folder / "export.csv"):
        yield f"scan to {export.suffix}", VALUE_BYTES, run("scan", table, "-o", export)
        export.unlink()
    for done in (table, split, work):
        shutil.rmtree(done)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pools-mib", type=int, nargs="+", default=[150])
    args = parser.parse_args()
    write_sources(args.folder)
    worst = 0.0
    print("| Command | Pool MiB | MB of each value | Peak MiB | Times one value |\n|---|--:|--:|--:|--:|")
    for pool_mib in args.pools_mib:
        for label, size, run in commands(args.folder, pool_mib):
            times = run.peak_mib * 2**20 / size
            worst = max(worst, times)
            print(f"| {label} | {pool_mib} | {size // 10**6} | {run.peak_mib} | {times:.1f} |", flush=True)
    sys.exit(0 if worst <= MOST_TIMES else f"a command took {worst:.1f} times the size of a value")


if __name__ == "__main__":
    main()
