"""Times commands on tables of many partitions, files and commits. Run it through scale.sh."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bench.measure import ALLOWANCE_MIB, measure
from clock import processor_seconds

PAYLOAD = [f"c{i}" for i in range(10)]


class Runner:
    """Runs the binary with one pool size, and prints a table row for each labelled command."""

    def __init__(self, pool_mib: int) -> None:
        self.pool_mib, self.within_bound = pool_mib, True

    def __call__(self, label: str, *args: object, **expected: int) -> None:
        before = processor_seconds()
        run = measure(*args, pool_mib=self.pool_mib)
        used = processor_seconds() - before
        if any(run.result[name] != value for name, value in expected.items()):
            sys.exit(f"{args} should give {expected}, but gave {run.result}")
        self.within_bound &= not run.over_bound
        if label:
            figures = f"{run.seconds:.2f} s | {used:.2f} s | {run.peak_mib} MiB{' (over)' * run.over_bound}"
            print(f"| {label} | {self.pool_mib} MiB | {figures} |", flush=True)


def write_source(path: Path, keys: Iterable[tuple[int, int]], revision: int) -> Path:
    with path.open("w") as out:
        print("p", "id", *PAYLOAD, sep=",", file=out)
        for partition, key in keys:
            print(partition, key, *(f"{name}-{revision}-{key:x}" for name in PAYLOAD), sep=",", file=out)
    return path


def partitions(run: Runner, folder: Path, count: int) -> None:
    table, rows, label = folder / "table", count * 100, f"{count:,} partitions"
    source = write_source(folder / "source.csv", ((key % count, key) for key in range(rows)), 0)
    run(
        f"{label}: create {rows:,} rows", "merge", table, source, "--on", "id", "--partition-by", "p", files_added=count
    )
    write_source(source, (((key + key % 2) % count, key) for key in range(0, rows, 7)), 1)
    run(f"{label}: update a seventh, moving half of those", "merge", table, source, updated=len(range(0, rows, 7)))
    run("", "verify", table, rows=rows)


def linked_files(run: Runner, folder: Path, count: int) -> tuple[list[str], dict[str, Any]]:
    """Fills folder/table with links to one file, of the keys 0 and 2.

    Returns the log's first lines and the file's action.
    """
    seed, table = folder / "seed", folder / "table"
    run(
        "",
        "merge",
        seed,
        write_source(folder / "source.csv", [(0, 0), (0, 2)], 0),
        "--on",
        "p,id",
        "--partition-by",
        "p",
    )
    actions = [json.loads(line) for line in (seed / "_delta_log" / f"{0:020}.json").read_text().splitlines()]
    (add,) = (action["add"] for action in actions if "add" in action)
    table.mkdir()
    for number in range(count):
        if number % 1000 == 0:  # file systems limit the links to a file
            original = shutil.copyfile(seed / add["path"], table / file_name(number))
        else:
            os.link(original, table / file_name(number))
    return [json.dumps(action) for action in actions if action.keys() & {"protocol", "metaData"}], add


def file_name(number: int) -> str:
    return f"part-{number:05}-7c9e6679-7425-40de-944b-e07fc1f90ae7-c000.snappy.parquet"


def write_log(table: Path, header: list[str], add: dict[str, Any], commits: int, files_each: int) -> None:
    """Gives each file a partition of its own, so that its keys are unique and its statistics true."""
    shutil.rmtree(table / "_delta_log", ignore_errors=True)
    (table / "_delta_log").mkdir()
    for version in range(commits):
        with (table / "_delta_log" / f"{version:020}.json").open("w") as out:
            out.writelines(line + "\n" for line in header if version == 0)
            for number in range(version * files_each, (version + 1) * files_each):
                print(
                    json.dumps({"add": add | {"path": file_name(number), "partitionValues": {"p": str(number)}}}),
                    file=out,
                )


def open_and_merge(run: Runner, folder: Path, label: str, count: int) -> None:
    """The log has no checkpoint at first, so the first merge writes one."""
    table, keys = folder / "table", [(partition, 2) for partition in range(0, count, count // 10)]
    for revision, state in enumerate(["no checkpoint", "checkpoint"], 1):
        run(f"{label}, {state}: `info`", "info", table, rows=2 * count)
        source = write_source(folder / "source.csv", keys, revision)
        run(f"{label}, {state}: merge 10 rows", "merge", table, source, updated=10, files_scanned=10)
        assert list(table.glob("_delta_log/*.checkpoint.parquet"))


def files(run: Runner, folder: Path, count: int) -> None:
    table, label = folder / "table", f"{count:,} files"
    header, add = linked_files(run, folder, count)
    run(f"{label}: `init`", "init", table, files=count)
    write_log(table, header, add, commits=20, files_each=count // 20)
    open_and_merge(run, folder, label, count)
    source = write_source(folder / "source.csv", [(0, 1)], 0)
    run(f"{label}: merge that must open each", "merge", table, source, "--on", "id", inserted=1, files_scanned=count)


def commits(run: Runner, folder: Path, count: int) -> None:
    write_log(folder / "table", *linked_files(run, folder, count), commits=count, files_each=1)
    open_and_merge(run, folder, f"{count:,} commits", count)


def main() -> None:
    cases = {"partitions": (partitions, 5_000), "files": (files, 100_000), "commits": (commits, 10_000)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--short", action="store_true", help="a tenth of each size")
    parser.add_argument("--case", choices=cases, action="append")
    parser.add_argument("--pool-mib", type=int, action="append")
    options = parser.parse_args()
    runners = [Runner(pool_mib) for pool_mib in options.pool_mib or [150, 16]]
    print("| Case | Pool | Time | Processor time | Peak memory |\n|---|---|---|---|---|")
    for name in options.case or cases:
        for run in runners:
            case, count = cases[name]
            (folder := options.scratch / name).mkdir()
            case(run, folder, count // 10 if options.short else count)
            shutil.rmtree(folder)
    if not all(run.within_bound for run in runners):
        sys.exit(f"peak memory passed the pool by more than {ALLOWANCE_MIB} MiB")


if __name__ == "__main__":
    main()
