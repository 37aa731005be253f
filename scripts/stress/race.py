"""Writers race on one dataset, beside a compactor and another engine, and every merge must count exactly once."""

from __future__ import annotations

import argparse
import itertools
import json
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import deltalake
import pyarrow as pa
from deltalake.exceptions import CommitFailedError

from support import LAYOUTS, merge, read_delta_rs, read_ours, read_with_another_engine, run

COUNTERS = list(range(10))
NEW_KEYS_PER_ROUND = 5
ADD_HITS = ("--when-matched", "update set hits = target.hits + source.hits", "--when-not-matched", "insert")
EXIT_CONFLICT = 4

# A rival is another engine. It adds a hit to the counters, or appends one new key, and reports whether that landed.
Rival = Callable[[str, list[int]], bool]


@dataclass
class Outcome:
    merges: int
    attempts: int
    most_attempts: int
    compactions: int
    rival_commits: int
    seconds: float


def hits(keys: list[int], count: int = 1) -> pa.Table:
    return pa.table({"id": pa.array(keys, pa.int64()), "hits": pa.array([count] * len(keys), pa.int64())})


def keys_of_round(number: int) -> list[int]:
    """The counters, and keys that are new to the first writer that reaches this round."""
    first = 1000 + number * NEW_KEYS_PER_ROUND
    return COUNTERS + list(range(first, first + NEW_KEYS_PER_ROUND))


def write(location: str, merges: int) -> list[int]:
    """Returns how many attempts each merge took. One that gives up fails the check."""
    return [merge(location, hits(keys_of_round(number)), *ADD_HITS)["attempts"] for number in range(merges)]


def compact_until(stop: threading.Event, location: str, pause: float) -> int:
    commits = 0
    while not stop.wait(pause):
        done = run("compact", location, "--json", check=False)
        assert done.returncode in (0, EXIT_CONFLICT), f"compact exited {done.returncode}: {done.stderr.decode()}"
        commits += bool(json.loads(done.stdout).get("committed"))
    return commits


def add_with_delta_rs(location: str, keys: list[int]) -> bool:
    table = deltalake.DeltaTable(location)
    try:
        if keys == COUNTERS:
            merger = table.merge(hits(keys), "t.id = s.id", source_alias="s", target_alias="t")
            merger.when_matched_update({"hits": "t.hits + s.hits"}).execute()
        else:
            patient = deltalake.CommitProperties(max_commit_retries=200)
            deltalake.write_deltalake(table, hits(keys), mode="append", commit_properties=patient)
    except CommitFailedError:
        return False
    return True


def write_as_rival_until(stop: threading.Event, location: str, rival: Rival | None, pause: float) -> list[list[int]]:
    """Appends a key of its own and adds to the counters, in turns. Returns the keys of each commit that landed."""
    landed: list[list[int]] = []
    for turn in itertools.count():
        if not rival or landed and stop.wait(pause):
            break
        keys = COUNTERS if turn % 2 else [-1 - turn]
        if rival(location, keys):
            landed.append(keys)
    return landed


def check_rows(reader: str, rows: pa.Table, expected: Counter[int]) -> None:
    keys = rows["id"].to_pylist()
    twice = [key for key, count in Counter(keys).items() if count > 1]
    assert not twice, f"{reader} reads these keys twice: {twice}"
    found = dict(zip(keys, rows["hits"].to_pylist(), strict=True))
    wrong = {
        key: (found.get(key), expected[key])
        for key in found.keys() | expected.keys()
        if found.get(key) != expected[key]
    }
    assert not wrong, f"{reader} reads wrong counts, as key: (found, expected): {wrong}"


def race(
    location: str,
    *,
    writers: int = 8,
    merges: int = 25,
    table_format: str = "delta",
    write_mode: str = "rewrite",
    rival: Rival | None = add_with_delta_rs,
    rival_pause: float = 0.2,
    read: Callable[[str], pa.Table] = read_delta_rs,
) -> Outcome:
    """Creates a dataset at location, races on it, and checks what we and another engine then read.

    The compactor and the rival rest for rival_pause seconds between their commits.
    """
    merge(location, hits(COUNTERS, 0), "--on", "id", "--table-format", table_format, "--write-mode", write_mode)
    run("index", "create", location)
    stop, began = threading.Event(), time.monotonic()
    with ThreadPoolExecutor(writers + 2) as pool:
        compactor = pool.submit(compact_until, stop, location, rival_pause)
        theirs = pool.submit(write_as_rival_until, stop, location, rival, rival_pause)
        try:
            ours = [pool.submit(write, location, merges) for _ in range(writers)]
            attempts = [count for writer in ours for count in writer.result()]
        finally:
            stop.set()
    seconds = time.monotonic() - began

    expected = Counter(key for keys in theirs.result() for key in keys)
    expected.update(key for number in range(merges) for key in keys_of_round(number) * writers)
    check_rows("mergeinsert", read_ours(location), expected)
    check_rows("the other engine", read(location), expected)
    run("verify", location)
    # A key that the index has lost would be inserted, which this merge refuses.
    merge(
        location,
        hits(list(expected)),
        "--use-index",
        "always",
        "--when-matched",
        "ignore",
        "--when-not-matched",
        "fail",
    )
    return Outcome(
        len(attempts), sum(attempts), max(attempts), compactor.result(), len(theirs.result()), round(seconds, 1)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="where the datasets are made")
    parser.add_argument("--writers", type=int, default=8)
    parser.add_argument("--merges", type=int, default=25, help="of each writer")
    args = parser.parse_args()
    for table_format, mode in LAYOUTS:
        outcome = race(
            f"{args.folder}/race-{table_format}-{mode}",
            writers=args.writers,
            merges=args.merges,
            table_format=table_format,
            write_mode=mode,
            rival=add_with_delta_rs if table_format == "delta" else None,  # iceberg.sh has rivals for Iceberg
            read=read_with_another_engine,
        )
        print(f"race, {table_format}, {mode}: {outcome}", flush=True)


if __name__ == "__main__":
    main()
