"""Kills commands at random moments. Each must leave the old rows or the new ones, a sound table and no spill file."""

from __future__ import annotations

import argparse
import os
import random
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stress.race import ADD_HITS
from support import LAYOUTS, read_ours, read_with_another_engine, report, run

ROWS, CHANGED_ROWS, NEW_ROWS = 40_000, 15_000, 100
# Merges are drawn the most often. The pool is small enough for a merge, a sort and an index build to spill.
COMMANDS = ["merge"] * 5 + ["compact", "sort", "vacuum", "restore", "index"]
POOL = "1MiB"

Hits = dict[int, int]


def as_hits(rows: pa.Table) -> Hits:
    found = dict(zip(rows["id"].to_pylist(), rows["hits"].to_pylist(), strict=True))
    assert len(found) == rows.num_rows, "a key is there twice"
    return found


class Victim:
    """A dataset, and the rows that it must hold."""

    def __init__(self, folder: Path, table_format: str, write_mode: str, seed: int) -> None:
        self.table, self.source, self.spill = folder / "table", folder / "source.parquet", folder / "spill"
        self.spill.mkdir(parents=True)
        self.random = random.Random(seed)
        self.merges, self.next_key = 0, ROWS
        self.hits = dict.fromkeys(range(ROWS), 1)
        self.write_source(list(self.hits))
        settings = ("--on", "id", "--table-format", table_format, "--write-mode", write_mode, "--target-file-size", "1MiB")
        run("merge", self.table, self.source, *settings, *["--change-feed"] * (table_format == "delta"))
        run("index", "create", self.table)

    def write_source(self, keys: list[int]) -> None:
        notes = [self.random.randbytes(16).hex() for _ in keys]
        pq.write_table(pa.table({"id": keys, "hits": np.ones(len(keys), np.int64), "note": notes}), self.source)

    def prepare(self, command: str) -> tuple[list[object], Hits]:
        """Returns the arguments of a command, and the rows that it would leave."""
        if command == "merge":
            keys = self.random.sample(range(ROWS), CHANGED_ROWS) + list(range(self.next_key, self.next_key + NEW_ROWS))
            self.merges, self.next_key = self.merges + 1, self.next_key + NEW_ROWS
            self.write_source(keys)
            after = self.hits | {key: self.hits.get(key, 0) + 1 for key in keys}
            return ["merge", self.table, self.source, *ADD_HITS, "--txn", f"job:{self.merges}"], after
        if command == "restore":
            earlier, version = self.hits, report("info", self.table)["version"]
            arguments, self.hits = self.prepare("merge")
            run(*arguments)
            return ["restore", self.table, "--version", version], earlier
        if command == "index":
            run("index", "drop", self.table, check=False)  # a killed create may have left none
        others: dict[str, list[object]] = {
            "compact": ["compact", self.table],
            "sort": ["compact", self.table, "--sort-by", self.random.choice(["id", "note"])],
            "vacuum": ["vacuum", self.table, "--retain", "0s", "--force"],
            "index": ["index", "create", self.table],
        }
        return others[command], self.hits

    def run_for(self, arguments: list[object], seconds: float) -> bool:
        """Runs a command, and reports whether it had to be killed."""
        limits = {"MERGEINSERT_MEM_POOL_SIZE": POOL, "MERGEINSERT_TEMP_DIR": str(self.spill)}
        command = [os.environ["MERGEINSERT"], *map(str, arguments)]
        with subprocess.Popen(
            command, env=os.environ | limits, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        ) as process:
            try:
                _, errors = process.communicate(timeout=seconds)
            except subprocess.TimeoutExpired:
                process.kill()
                _, errors = process.communicate()
        assert process.returncode in (0, -signal.SIGKILL), f"{arguments} exited {process.returncode}: {errors.decode()}"
        return process.returncode != 0

    def check(self, arguments: list[object], after: Hits, killed: bool) -> bool:
        """Reports whether the command changed the rows."""
        run("verify", self.table)
        assert not list(self.spill.iterdir()), f"{arguments} left spill files"
        found = as_hits(read_ours(self.table, "--columns", "id,hits"))
        assert found == after or killed and found == self.hits, f"{arguments} left neither the old rows nor the new"
        changed, self.hits = found != self.hits, found
        if killed and arguments[0] == "merge":
            assert report(*arguments)["txn_skipped"] == changed, (
                "the replay of a merge did not know whether it had landed"
            )
            self.hits = after
        return changed


def check_gentle_stops(victim: Victim) -> None:
    """SIGINT, SIGTERM and a write that is refused, as on a full disk, leave no file behind."""
    arguments, _ = victim.prepare("merge")
    command = [os.environ["MERGEINSERT"], *map(str, arguments)]
    before = set(victim.table.rglob("*"))
    refused = subprocess.run(
        ["bash", "-c", 'ulimit -f 64 && exec "$@"', "-", *command], capture_output=True, check=False
    )
    assert refused.returncode == 1 and set(victim.table.rglob("*")) == before, refused
    for stop in (signal.SIGINT, signal.SIGTERM):
        arguments, after = victim.prepare("merge")
        before = set(victim.table.rglob("*"))
        with subprocess.Popen(
            [os.environ["MERGEINSERT"], *map(str, arguments), "--quiet"], stderr=subprocess.DEVNULL
        ) as process:
            while process.poll() is None and set(victim.table.rglob("*.parquet")) <= before:
                time.sleep(0.001)
            process.send_signal(stop)
        if process.returncode == 0:  # it had committed already
            victim.check(arguments, after, killed=False)
        else:
            assert process.returncode == 128 + stop and set(victim.table.rglob("*")) == before, process


def kill_at_random(folder: Path, table_format: str, write_mode: str, kills: int, seed: int) -> str:
    victim = Victim(folder, table_format, write_mode, seed)
    durations: dict[str, float] = {}
    killed: Counter[str] = Counter()
    landed = 0
    while killed.total() < kills:
        command = victim.random.choice(COMMANDS)
        arguments, after = victim.prepare(command)
        # The last run that ended by itself tells how long a command takes.
        patience = victim.random.uniform(0, 1.1 * durations[command]) if command in durations else 300
        began = time.monotonic()
        if was_killed := victim.run_for(arguments, patience):
            killed[command] += 1
            durations[command] *= 1.05
        else:
            durations[command] = time.monotonic() - began
        landed += victim.check(arguments, after, was_killed) and was_killed

    check_gentle_stops(victim)
    assert as_hits(read_with_another_engine(victim.table)) == victim.hits, "another engine reads other rows"
    run("compact", victim.table)
    assert not report("vacuum", victim.table, "--retain", "0s", "--force")["unknown"], (
        "vacuum does not know our leftovers"
    )
    data_files = [file for file in victim.table.rglob("*.parquet") if file.parent.name != "_delta_log"]
    assert len(data_files) == report("verify", victim.table)["files"], "vacuum left files of killed commands"
    return f"killed {dict(killed)}, {landed} of them after they had changed the rows"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the datasets are made")
    parser.add_argument("--kills", type=int, default=200, help="shared among the table formats and write modes")
    parser.add_argument("--seed", type=int, default=random.randrange(2**32))
    args = parser.parse_args()
    for number, (table_format, mode) in enumerate(LAYOUTS):
        print(f"kills, {table_format}, {mode}, seed {args.seed}: ", end="", flush=True)
        folder = args.folder / f"kills-{table_format}-{mode}"
        print(kill_at_random(folder, table_format, mode, args.kills // len(LAYOUTS), args.seed + number))


if __name__ == "__main__":
    main()
