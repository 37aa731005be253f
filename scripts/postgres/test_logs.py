"""Each check applies a real log in some way, and then compares every value of the table with the database's."""

import os
import random
import subprocess
import time
import uuid

import pytest

from postgres.workload import TABLES
from support import read_delta_rs, read_ours, run

FILES = 8


class Job:
    """One log, cut into files, and the table that it is applied to."""

    def __init__(self, kind, table, logs, seed, folder):
        self.table, self.dataset, self.random = table, folder / "dataset", random.Random(f"{seed} {kind} {table.name}")
        self.flags = ["--log-format", kind.split("-")[0], "--table", table.name, "--new-columns", "add"]
        pieces = logs[kind]
        cuts = [0, *sorted(self.random.sample(range(1, len(pieces)), FILES - 1)), len(pieces)]
        self.files = [folder / f"{i}.json" for i in range(FILES)]
        for file, start, end in zip(self.files, cuts, cuts[1:], strict=False):
            file.write_text("".join(pieces[start:end]))
        if kind == "debezium-bare":  # the table has to give the types, so one row with a schema creates it
            first = next(piece for piece in logs["debezium"] if f'"table":"{table.name}"' in piece)
            run("apply", self.dataset, "-", *self.flags, stdin=first.encode())

    def apply(self, *files):
        return run("apply", self.dataset, *files, *self.flags)

    def check(self, db):
        cursor = db.execute(f"select * from {self.table.name} order by id")
        columns = [column.name for column in cursor.description]
        want = [[str(value) if isinstance(value, uuid.UUID) else value for value in row] for row in cursor]
        ours = read_ours(self.dataset).select(columns).sort_by("id")
        assert want and [list(row.values()) for row in ours.to_pylist()] == want
        stored_alike = [column for column in columns if column != "opens"]  # Delta has no time of day, so that is text
        theirs = read_delta_rs(self.dataset).select(stored_alike).to_pylist()
        assert sorted(theirs, key=lambda row: row["id"]) == ours.select(stored_alike).to_pylist()
        run("verify", self.dataset)


@pytest.fixture(params=["wal2json-1", "wal2json-2", "debezium", "debezium-bare"])
def new_job(request, logs, seed, tmp_path):
    def create(moves_toast):
        truncates = request.param != "wal2json-1"
        table = next(table for table in TABLES if (table.truncates, table.moves_toast) == (truncates, moves_toast))
        return Job(request.param, table, logs, seed, tmp_path)

    return create


def test_the_logs_have_what_is_hard(logs):
    debezium = "".join(logs["debezium-bare"])
    for text in ('"op": "r"', '"op": "t"', "\nnull\n", "__debezium_unavailable_value", "[95, 95, 100", '"added"'):
        assert text in debezium
    assert any('"op": "c"' in line and "__debezium_unavailable_value" in line for line in debezium.splitlines())


def test_in_order(new_job, db):
    job = new_job(moves_toast=True)
    for file in job.files:
        assert b"placed exactly" not in job.apply(file).stderr
    job.check(db)


def test_shuffled_and_repeated_in_one_run(new_job, db):
    job = new_job(moves_toast=True)
    job.apply(*job.random.sample(job.files * 2, 2 * FILES))
    job.check(db)


def test_shuffled_and_repeated_runs(new_job, db):
    job = new_job(moves_toast=False)
    for file in job.random.sample(job.files * 2, 2 * FILES):
        job.apply(file)
    job.check(db)


def test_killed_runs(new_job, db):
    job, seconds = new_job(moves_toast=True), 0.05
    for file in job.files:
        for _ in range(3):
            command = [os.environ["MERGEINSERT"], "apply", job.dataset, file, *job.flags]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
                time.sleep(job.random.uniform(0, 1.2 * seconds))
                process.kill()
        start = time.monotonic()
        job.apply(file)
        seconds = time.monotonic() - start
    job.check(db)


@pytest.mark.parametrize("new_job", ["wal2json-1", "wal2json-2"], indirect=True)
def test_a_receiver_that_is_killed(new_job, db):
    """Each file first arrives cut off at any byte, and then whole, as PostgreSQL sends what was not confirmed."""
    job = new_job(moves_toast=True)
    for file in job.files:
        whole, cut = file.read_bytes(), file.with_suffix(".cut")
        cut.write_bytes(whole[: job.random.randrange(1, len(whole))])
        job.apply(cut)
        job.apply(file)
    job.check(db)
