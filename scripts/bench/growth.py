"""Shows how a table's folder grows under small merges, without vacuum and with it. Run it through bench.sh."""

from __future__ import annotations

import argparse
import math
import random
import shutil
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa

from clock import processor_seconds
from support import arrow_stream, merge, report, run

# On the compressed clock of a run with vacuum, a day is this many merges. The retentions are the defaults, in days.
MERGES_PER_DAY = 40
RETENTION_DAYS = {"deletedFileRetentionDuration": 7, "logRetentionDuration": 30, "checkpointRetentionDuration": 2}


def rows_of(keys: np.ndarray, revision: int) -> pa.Table:
    """About 17 bytes a row in Parquet."""
    generator = np.random.default_rng(revision)
    amounts, stock = generator.random(len(keys)), generator.integers(2**31, size=len(keys), dtype=np.int32)
    return pa.table({"id": keys, "amount": amounts, "stock": stock})


def megabytes(table: Path) -> list[float]:
    """Returns the size of the data files, of the deletion vectors and of the log."""
    sizes: Counter[str] = Counter()
    for file in filter(Path.is_file, table.rglob("*")):
        if file.relative_to(table).parts[0] in ("_delta_log", "metadata"):
            sizes["log"] += file.stat().st_size
        else:
            sizes["vectors" if "delet" in file.name or file.suffix == ".puffin" else "data"] += file.stat().st_size
    return [sizes[kind] / 1e6 for kind in ("data", "vectors", "log")]


def vacuum(table: Path, day_starts: list[float]) -> None:
    """Sets each retention to the time that so many days have taken, and vacuums."""
    settings = []
    for name, days in RETENTION_DAYS.items():
        milliseconds = math.ceil(1000 * (time.time() - day_starts[-min(days, len(day_starts))]))
        settings += ["--property", f"delta.{name}=interval {milliseconds} milliseconds"]
    run("set", table, *settings)
    run("vacuum", table)
    day_starts.append(time.time())


def grow(table: Path, options: argparse.Namespace, vacuums: bool) -> None:
    settings = ["--write-mode", "deletion-vectors", "--table-format", options.table_format]
    merge(table, rows_of(np.arange(options.rows), 0), "--on", "id", *settings)
    day_starts, step, used = [time.time()], options.merges // 4, 0.0
    for number in range(1, options.merges + 1):
        keys = np.array(random.Random(number).sample(range(options.rows), options.updates))
        source, before = arrow_stream(rows_of(keys, number)), processor_seconds()
        run("merge", table, "-", stdin=source)
        used += processor_seconds() - before
        if vacuums and number % MERGES_PER_DAY == 0:
            vacuum(table, day_starts)
        if number % step == 0:
            sizes = " | ".join(f"{size:.1f}" for size in megabytes(table))
            files, upkeep = report("info", table)["files"], "daily" if vacuums else "never"
            print(f"| {upkeep} | {number:,} | {sizes} | {files} | {1000 * used / step:.1f} |", flush=True)
            used = 0
    assert report("verify", table)["rows"] == options.rows
    shutil.rmtree(table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--merges", type=int, default=2000)
    parser.add_argument("--updates", type=int, default=100, help="scattered rows in each merge")
    parser.add_argument("--vacuum", choices=["never", "daily"], help="by default, both")
    parser.add_argument("--table-format", default="delta", help="only Delta has a run with vacuum")
    options = parser.parse_args()
    if options.table_format != "delta":
        options.vacuum = "never"
    print("| Vacuum | Merges | Data MB | Vectors MB | Log MB | Live files | Processor ms a merge |\n" + "|---" * 7 + "|")
    for upkeep in [options.vacuum] if options.vacuum else ["never", "daily"]:
        grow(options.folder / "table", options, upkeep == "daily")


if __name__ == "__main__":
    main()
