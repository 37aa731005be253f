"""Every command, on a table in the catalog and on one in a directory. Other engines read what each leaves."""

import datetime as dt
import json
import os
from pathlib import Path

import pyarrow as pa
import pytest

from iceberg.checks import by_id, expect_rows, notes, upserted, without
from iceberg.engines import DUCKDB, OURS, PYICEBERG, Table, load_pyiceberg
from iceberg.theirs import every_type
from support import MODES, arrow_stream, merge, read_delta_rs, read_ours, report, run

EXIT_UNSUPPORTED = 6
pytestmark = [pytest.mark.short, pytest.mark.parametrize("table", ["catalog", "directory"], indirect=True)]


def create(table, rows, *flags):
    return merge(table, rows, "--on", "id", "--table-format", "iceberg", *flags)


def expect(table, rows):
    expect_rows(table, rows, OURS, PYICEBERG, DUCKDB)


def folder_of(table):
    return Path(load_pyiceberg(table).location().removeprefix("file://"))


def files_of(table):
    return sorted(file for file in folder_of(table).rglob("*") if file.is_file())


@pytest.mark.parametrize("mode", MODES)
def test_life_of_a_table(table, mode):
    first, change = notes(range(100), "a"), notes([1, 200], "b")
    created = create(table, first, "--write-mode", mode, "--message", "the first load")["version"]
    run("index", "create", table)
    before = files_of(table)
    assert b"IndexLookup" in run("explain", table, "-", "--use-index", "always", stdin=arrow_stream(change)).stdout
    assert run("explain", table, "-", "--analyze", "--exit-code", stdin=arrow_stream(change), check=False).returncode == 10
    assert files_of(table) == before

    result = merge(table, change, "--use-index", "always", "--txn", "job:1")
    assert (result["inserted"], result["updated"], result["files_scanned"]) == (1, 1, 0)
    assert merge(table, change, "--txn", "job:1")["txn_skipped"]
    expect(table, upserted(first, change))
    first_time = dt.datetime.fromtimestamp(load_pyiceberg(table).snapshots()[0].timestamp_ms / 1000, dt.UTC)
    for travel in ["--version", created], ["--at", first_time.isoformat()]:
        assert by_id(read_ours(table, *travel)) == by_id(first)
    assert report("info", table)["rows"] == 101
    assert b"the first load" in run("history", table).stdout

    run("set", table, "--compression", "zstd", "--property", "team=data")
    assert {"write.parquet.compression-codec": "zstd", "team": "data"}.items() <= load_pyiceberg(table).properties.items()
    assert report("compact", table, "--zorder-by", "id,note")["committed"]
    expect(table, upserted(first, change))
    run("restore", table, "--version", created)
    expect(table, first)

    before = files_of(table)
    run("vacuum", table, "--retain", "0s", "--force", "--dry-run")
    assert files_of(table) == before
    run("vacuum", table, "--retain", "0s", "--force")
    assert len([file for file in files_of(table) if file.suffix == ".parquet"]) == 1
    assert len(load_pyiceberg(table).snapshots()) <= 2
    run("verify", table)
    run("index", "drop", table)
    expect(table, first)


@pytest.mark.parametrize("mode", MODES)
def test_edits(table, mode):
    run("append", table, "-", "--table-format", "iceberg", "--write-mode", mode, stdin=arrow_stream(notes(range(20), "a")))
    run("append", table, "-", "--replace-where", "id >= 18", stdin=arrow_stream(notes([19, 20], "b")))
    run("update", table, "--set", "note = 'a secret'", "--where", "id = 1")
    run("delete", table, "--keys", "-", stdin=b"id\n2\n3\n")
    merge(table, notes([21], "b"), "--replace-by", "note")
    rows = without(upserted(notes(range(18), "a"), notes([21], "b")), [2, 3])
    expect(table, upserted(rows, notes([1], "a secret")))

    run("set", table, "--compression", "none", "--property", "write.avro.compression-codec=uncompressed")
    run("update", table, "--set", "note = 'zz hidden'", "--where", "id = 1")
    assert any(b"zz hidden" in file.read_bytes() for file in files_of(table))
    run("delete", table, "--where", "id = 1", "--purge", "--force")
    assert not [file for file in files_of(table) if b"zz hidden" in file.read_bytes()]
    expect(table, without(rows, [1]))


def test_change_logs_and_history_rows(table):
    log = "--on", "id", "--op-column", "op", "--sequence-by", "seq", "--table-format", "iceberg"
    run("apply", table, "-", *log, stdin=b"op,seq,id,note\nI,1,1,a\nI,2,2,a\nD,5,2,\n")
    run("vacuum", table, "--retain", "0s", "--force")
    run("apply", table, "-", *log, stdin=b"op,seq,id,note\nU,3,2,late\nU,6,1,b\n")
    expect(table, pa.table({"seq": [6], "id": [1], "note": ["b"]}))

    history = Table(f"{table.name}_history", table.directory and table.directory.with_name(f"{table.name}_history"))
    for day, note in ("2026-01-01", "a"), ("2026-01-02", "b"):
        create(history, notes([1], note), "--scd2", "--as-of", day)
    assert read_ours(history, "--valid-at", "2026-01-01 12:00")["note"].to_pylist() == ["a"]
    assert sorted(PYICEBERG.read(history)["note"].to_pylist()) == ["a", "b"]


def test_each_file_once_with_rejects(table, tmp_path):
    create(table, notes([1], "a"))
    (tmp_path / "in").mkdir()
    for name, text in ("1.csv", "id,note\n2,b\nbad,b\n"), ("2.csv", "id,note\n3,b\n"):
        (tmp_path / "in" / name).write_text(text)
        result = report("merge", table, tmp_path / "in", "--once", "--rejects", f"{tmp_path}/bad/", "--max-rejects", 1)
        assert (result["inserted"], result["updated"]) == (1, 0)
    expect(table, upserted(notes([1], "a"), notes([2, 3], "b")))


def test_columns_change(spark, table):
    place = pa.array([{"city": "x"}, {"city": "y"}])
    create(table, pa.table({"id": pa.array([1, 2], pa.int32()), "old": ["a", "b"], "gone": [1, 2], "place": place}))
    run("alter", table, "--rename", "old=note", "--drop", "gone")
    run("alter", table, "--add", "gone=string", "--partition-by", "bucket(2,id)", "--rewrite")
    source = pa.table({"id": [2**40], "note": ["c"], "place": [{"city": "z", "zip": 9}], "tags": [["t"]]})
    merge(table, source, "--widen", "--new-columns", "add", "--when-not-matched", "insert")
    places = [{"city": "x", "zip": None}, {"city": "y", "zip": None}, {"city": "z", "zip": 9}]
    rows = {"id": [1, 2, 2**40], "note": ["a", "b", "c"], "place": places, "gone": [None] * 3, "tags": [None, None, ["t"]]}
    expect_rows(table, pa.table(rows), OURS, PYICEBERG, DUCKDB, spark)


def test_copying_between_formats(table, tmp_path):
    rows = every_type(range(20)).drop_columns(["clock", "uid", "code"])  # Delta has no such types
    merge(tmp_path / "from", rows, "--on", "id", "--write-mode", "deletion-vectors")
    run("delete", tmp_path / "from", "--where", "id = 1")
    run("merge", table, tmp_path / "from", "--on", "id", "--table-format", "iceberg", "--write-mode", "deletion-vectors")
    expect(table, without(rows, [1]))
    run("delete", table, "--where", "id = 2")
    run("merge", tmp_path / "to", table, "--on", "id")
    assert by_id(read_delta_rs(tmp_path / "to")) == by_id(without(rows, [1, 2]))


def test_changes_of_a_table_with_deletion_vectors(table):
    create(table, notes(range(9), "a"), "--write-mode", "deletion-vectors")
    merge(table, notes([2], "earlier"))
    version = merge(table, notes([1, 9], "b"))["version"]
    feed = map(json.loads, run("changes", table, "--from", version, "--format", "jsonl").stdout.splitlines())
    found = sorted((row["id"], row["note"], row["_change_type"]) for row in feed)
    assert found == [(1, "a", "delete"), (1, "b", "insert"), (9, "b", "insert")]


def test_what_iceberg_lacks_is_refused_by_name(table):
    create(table, notes([1, 2], "a"))
    rewritten = merge(table, notes([1], "b"))["version"]
    before = files_of(table)
    refusals = {
        "change": ["changes", table, "--from", rewritten],
        "change feed": ["merge", table, "-", "--change-feed"],
        "spark": [
            "merge",
            table,
            "-",
            "--engine",
            "spark",
            "--spark-remote",
            os.environ["MERGEINSERT_CATALOG"].replace("http", "sc"),
        ],
        "constraint": ["alter", table, "--check", "positive=id > 0"],
    }
    for name, command in refusals.items():
        done = run(*command, "--json", stdin=b"id,note\n1,b\n", check=False)
        assert done.returncode == EXIT_UNSUPPORTED and name in json.loads(done.stdout)["error"]["message"].lower(), done
    assert files_of(table) == before
