"""After thousands of small merges, a merge costs about what the tenth did, and files and index segments are few."""

from __future__ import annotations

import argparse
import os
import random
import shutil
import statistics
import time
from pathlib import Path

import pyarrow as pa

from clock import processor_seconds
from support import LAYOUTS, MODES, arrow_stream, merge, report, run

ROWS, UPDATES, INSERTS = 100_000, 10, 10
EARLY, SAMPLES = 9, 20
MOST_FILES, MOST_SLOWDOWN = 99, 2.0


def rows_of(keys: list[int], revision: int) -> pa.Table:
    return pa.table(
        {"id": keys, "revision": [revision] * len(keys), "note": [f"note {key * 7919 % 10007}" for key in keys]}
    )


def change(number: int) -> bytes:
    """The source of a merge: some keys from anywhere in the table, and some new ones."""
    end = ROWS + number * INSERTS
    return arrow_stream(
        rows_of(random.Random(number).sample(range(end), UPDATES) + list(range(end, end + INSERTS)), number)
    )


def timed_merge(table: Path, number: int) -> tuple[float, float]:
    """Returns the seconds of a merge, on the clock and of the processor."""
    source = change(number)
    began, used = time.perf_counter(), processor_seconds()
    run("merge", table, "-", stdin=source)
    return time.perf_counter() - began, processor_seconds() - used


def grow(table: Path, table_format: str, write_mode: str, merges: int) -> None:
    merge(table, rows_of(list(range(ROWS)), -1), "--on", "id", "--table-format", table_format, "--write-mode", write_mode)
    run("index", "create", table)
    for number in range(merges):
        run("merge", table, "-", stdin=change(number))
        # This is only for room on the disk. Delta's log stays whole, but Iceberg forgets snapshots, which would flatter it.
        if number % 200 == 100 and (table_format == "delta" or write_mode == "rewrite"):
            run("vacuum", table, "--retain", "0s", "--force")


def age(folder: Path, table_format: str, write_mode: str, merges: int, check_time: bool) -> None:
    table, early, copy = folder / "table", folder / "early", folder / "copy"
    grow(table, table_format, write_mode, merges)
    grow(copy, table_format, write_mode, EARLY)  # an Iceberg table works only where it was made
    copy.rename(early)

    # The two take turns, so that both meet the same noise. Each tenth merge runs on a fresh copy.
    tenth, late = [], []
    for sample in range(SAMPLES):
        shutil.copytree(early, copy, copy_function=os.link)
        tenth.append(timed_merge(copy, EARLY))
        shutil.rmtree(copy)
        late.append(timed_merge(table, merges + sample))
    (tenth_clock, tenth_cpu), (late_clock, late_cpu) = (
        map(statistics.median, zip(*each, strict=True)) for each in (tenth, late)
    )

    assert report("verify", table)["rows"] == ROWS + (merges + SAMPLES) * INSERTS
    index = report("info", table)["indexes"][0]
    print(
        f"history, {table_format}, {write_mode}: the tenth merge {tenth_clock * 1000:.1f} ms, "
        f"after {merges} merges {late_clock * 1000:.1f} ms "
        f"({late_clock / tenth_clock:.2f}x; processor {late_cpu / tenth_cpu:.2f}x), "
        f"{index['files']} files, {index['segments']} segments",
        flush=True,
    )
    assert index["covered_files"] == index["files"] <= MOST_FILES and index["segments"] <= MOST_FILES, index
    assert not check_time or late_clock <= MOST_SLOWDOWN * tenth_clock, "merges have slowed down"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the datasets are made")
    parser.add_argument("--merges", type=int, default=2000)
    parser.add_argument("--write-mode", choices=MODES, help="by default, both")
    parser.add_argument("--table-format", choices=list(dict(LAYOUTS)), help="by default, all")
    parser.add_argument("--counts-only", action="store_true", help="report the times, but do not judge them")
    args = parser.parse_args()
    for table_format, mode in LAYOUTS:
        if args.table_format in (None, table_format) and args.write_mode in (None, mode):
            age(args.folder / f"history-{table_format}-{mode}", table_format, mode, args.merges, not args.counts_only)


if __name__ == "__main__":
    main()
