"""Times a small merge into a table of a million files, against delta-rs. Run it through bench.sh.

Only the file that the merge changes exists: the log describes the others, and both engines skip them by their keys.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench.data import orders
from bench.measure import clone, measure

ROWS_PER_FILE, CHANGED_ROWS, FILES_PER_GROUP = 1000, 10, 50_000
DELTA_RS = """
import sys, deltalake, pyarrow.parquet as pq
merge = deltalake.DeltaTable(sys.argv[1]).merge(pq.read_table(sys.argv[2]), "t.id = s.id", "s", "t", streamed_exec=False)
print(merge.when_matched_update_all().when_not_matched_insert_all().execute()["num_target_rows_updated"])
"""


def absent_files(real: dict[str, Any], count: int) -> Iterator[dict[str, Any]]:
    """Add actions like that of the real file, each with a name, a range of ids and bounds of its own."""
    random, stats = Random(1), json.loads(real["stats"])
    for number in range(1, count):
        for side, offset in (("minValues", 0), ("maxValues", ROWS_PER_FILE - 1)):
            stats[side] |= {"id": number * ROWS_PER_FILE + offset, "amount": offset * 90 + random.randrange(9999) / 100}
            stats[side]["uid"] = f"{offset // 64:x}{random.getrandbits(124):031x}"
        name = f"part-{number % 1000:05}-{uuid.UUID(int=random.getrandbits(128))}-c000.snappy.parquet"
        yield real | {"path": name, "size": 128 << 20, "stats": json.dumps(stats, separators=(",", ":"))}


def write_log(table: Path, count: int, checkpoint: bool) -> None:
    """Makes version 1, which adds the absent files: as a commit, or as a checkpoint after an empty one."""
    log = table / "_delta_log"
    first = [json.loads(line) for line in (log / f"{0:020}.json").read_text().splitlines()]
    (real,) = (action["add"] for action in first if "add" in action)
    absent = ({"add": add} for add in absent_files(real, count))
    with (log / f"{1:020}.json").open("w") as out:
        print(json.dumps({"commitInfo": {"operation": "WRITE"}}), file=out)
        if not checkpoint:
            out.writelines(json.dumps(action) + "\n" for action in absent)
            return
    text, long, texts = pa.string(), pa.int64(), pa.map_(pa.string(), pa.string())
    fields = {
        "add": {"path": text, "partitionValues": texts, "size": long, "modificationTime": long}
        | {"dataChange": pa.bool_(), "stats": text},
        "metaData": {"id": text, "format": pa.struct({"provider": text, "options": texts}), "schemaString": text}
        | {"partitionColumns": pa.list_(text), "configuration": texts},
        "protocol": {"minReaderVersion": pa.int32(), "minWriterVersion": pa.int32()},
    }
    schema = pa.schema({kind: pa.struct(members) for kind, members in fields.items()})
    with pq.ParquetWriter(log / f"{1:020}.checkpoint.parquet", schema) as writer:
        actions = [action for action in first if "commitInfo" not in action]
        while actions:
            writer.write_table(pa.Table.from_pylist(actions, schema))
            actions = [action for _, action in zip(range(FILES_PER_GROUP), absent, strict=False)]
    (log / "_last_checkpoint").write_text(json.dumps({"version": 1, "size": count + 2}))


def set_interval(table: Path, commits: int) -> None:
    """Commits version 2, which sets the checkpoint interval."""
    log = table / "_delta_log"
    (action,) = (json.loads(line) for line in (log / f"{0:020}.json").open() if line.startswith('{"metaData"'))
    action["metaData"]["configuration"]["delta.checkpointInterval"] = str(commits)
    (log / f"{2:020}.json").write_text(json.dumps(action) + "\n")


def delta_rs(table: Path, source: Path) -> str:
    command = ["/usr/bin/time", "-f%M %U %S", sys.executable, "-c", DELTA_RS, str(table), str(source)]
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, timeout=1800, check=True)
    seconds, (peak_kib, user, system) = time.perf_counter() - start, done.stderr.splitlines()[-1].split()
    assert int(done.stdout) == CHANGED_ROWS
    return f"{seconds:.2f} | {float(user) + float(system):.2f} | {int(peak_kib) // 1024}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--files", type=int, default=1_000_000)
    parser.add_argument("--pools-mib", type=int, nargs="+", default=[150, 16])
    parser.add_argument("--no-checkpoint", action="store_true", help="keep all the files in one commit")
    options = parser.parse_args()
    table, work, source = options.folder / "table", options.folder / "work", options.folder / "source.parquet"
    pq.write_table(orders(np.arange(ROWS_PER_FILE)), source)
    measure("merge", table, source, "--on", "id")
    write_log(table, options.files, not options.no_checkpoint)
    pq.write_table(orders(np.arange(CHANGED_ROWS), 1), source)

    print("| Merge | Seconds | Processor seconds | Peak MiB |\n|---|---|---|---|")
    within_bound = True
    for pool_mib in options.pools_mib:
        for label in ("", ", writing a checkpoint"):
            clone(table, work)
            if label:
                set_interval(work, 3)
            run = measure("merge", work, source, pool_mib=pool_mib)
            assert run.result["updated"] == CHANGED_ROWS
            within_bound &= not run.over_bound
            print(f"| {pool_mib} MiB pool{label} | {run.seconds:.2f} | {run.cpu_seconds:.2f} | {run.peak_mib} |")
    print(f"| delta-rs | {delta_rs(clone(table, work), source)} |")
    sys.exit(0 if within_bound else "a merge passed its pool by 100 MiB")


if __name__ == "__main__":
    main()
