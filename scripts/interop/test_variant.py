"""Variant columns in the tables and files of other writers."""

import json

import duckdb
import pytest

from support import run

# DuckDB shreds by the commonest shape, and leaves the fields of other objects in the order that it was given.
VALUES = {
    "objects": [{"z": 1, "a": "x", "l": [1, 2]}, {"z": "text", "q": {"y": True}}, "word", [1, None]],
    "numbers": [1, 2, 3, {"z": 1, "a": {"y": 1, "b": 2}}],
}


def write_shredded(path, values):
    rows = ", ".join(f"({key}, 0, '{json.dumps(v)}'::json::variant)" for key, v in enumerate(values))
    duckdb.sql(f"copy (select id::bigint id, n::bigint n, v from (values {rows}) t(id, n, v)) to '{path}'")


def scan(table):
    return {row["id"]: row["v"] for row in map(json.loads, run("scan", table, "--format", "jsonl").stdout.splitlines())}


@pytest.mark.parametrize("shape", VALUES)
def test_duckdb_source(tmp_path, shape):
    write_shredded(tmp_path / "s.parquet", VALUES[shape])
    run("merge", tmp_path / "t", tmp_path / "s.parquet", "--on", "id")
    theirs = duckdb.sql(f"select id, v::json from '{tmp_path}/t/*.parquet'").fetchall()
    assert {key: json.loads(v) for key, v in theirs} == scan(tmp_path / "t") == dict(enumerate(VALUES[shape]))


@pytest.mark.parametrize("suffix", ["", "-preview"])
@pytest.mark.parametrize("mode", ["rewrite", "deletion-vectors"])
def test_shredded_table(tmp_path, mode, suffix):
    table, values = tmp_path / "t", VALUES["objects"]
    (table / "_delta_log").mkdir(parents=True)
    write_shredded(table / "a.parquet", values)
    features = ["deletionVectors", "variantType" + suffix, "variantShredding" + suffix]
    types = {"id": "long", "n": "long", "v": "variant"}
    fields = [{"name": name, "type": kind, "nullable": True, "metadata": {}} for name, kind in types.items()]
    actions = {
        "protocol": dict(minReaderVersion=3, minWriterVersion=7, readerFeatures=features, writerFeatures=features),
        "metaData": dict(
            id="t",
            format={"provider": "parquet", "options": {}},
            schemaString=json.dumps({"type": "struct", "fields": fields}),
            partitionColumns=[],
            configuration={"delta.enableDeletionVectors": "true"},
        ),
        "add": dict(
            path="a.parquet",
            partitionValues={},
            size=(table / "a.parquet").stat().st_size,
            modificationTime=0,
            dataChange=True,
        ),
    }
    log = "".join(json.dumps({kind: action}) + "\n" for kind, action in actions.items())
    (table / "_delta_log" / f"{0:020}.json").write_text(log)
    run("merge", table, "-", "--on", "id", "--write-mode", mode, stdin=b"id,n\n1,5\n")
    run("merge", table, "-", "--on", "id", "--write-mode", mode, stdin=b'{"id":2,"v":"7"}\n')
    assert scan(table) == dict(enumerate(values)) | {2: "7"}
    assert not any('"protocol"' in path.read_text() for path in table.glob("_delta_log/*[12].json"))
