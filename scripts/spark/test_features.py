"""Spark makes tables with row tracking, identity columns, clustering and clones, and judges what we do to them."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from engines import on_spark

from support import arrow_stream, read_ours, run, sorted_rows

pytestmark = pytest.mark.short


def send(command, table, rows, *flags):
    run(command, table, "-", *flags, stdin=arrow_stream(pa.table(rows)))


def latest(table):
    return max(int(path.stem) for path in table.glob("_delta_log/" + "[0-9]" * 20 + ".json"))


def tracked(spark, table):
    """The row id and the commit version of each key."""
    query = f"select id, _metadata.row_id, _metadata.row_commit_version from delta.`{table}`"
    return {key: (row_id, version) for key, row_id, version in spark.sql(query).collect()}


@pytest.mark.parametrize(
    ("mode", "layout", "mapping"),
    [("rewrite", "partitioned by (p)", "id"), ("deletion-vectors", "cluster by (v)", "none")],
)
def test_row_ids_are_stable(spark, tmp_path, mode, layout, mapping):
    table = tmp_path / "t"
    spark.sql(
        f"""create table delta.`{table}` using delta {layout} tblproperties (
        'delta.enableRowTracking' = 'true', 'delta.enableDeletionVectors' = 'true', 'delta.checkpointInterval' = '3',
        'delta.columnMapping.mode' = '{mapping}') as select id, id % 2 as p, 0L as v from range(0, 20, 1, 1)"""
    ).collect()
    first = rows = tracked(spark, table)
    used = {row_id for row_id, _ in rows.values()}

    def check(changed):
        """changed has the version in which each key was last inserted or updated, or None if it was deleted."""
        nonlocal rows
        before, rows = rows, tracked(spark, table)
        fresh = {key: rows[key][0] for key in changed.keys() - before.keys()}
        assert len(set(fresh.values()) - used) == len(fresh)
        used.update(fresh.values())
        ids = {key: row_id for key, (row_id, _) in before.items()} | fresh
        versions = {key: version for key, (_, version) in before.items()} | changed
        assert rows == {key: (ids[key], version) for key, version in versions.items() if version is not None}

    write = ("--write-mode", mode)
    send("merge", table, {"id": [3, 4, 30], "p": [1, 1, 0], "v": [1, 1, 1]}, "--on", "id", *write)
    run("update", table, "--set", "v = 2", "--where", "id in (3, 6)", *write)
    run("delete", table, "--where", "id = 8", *write)
    send("append", table, {"id": [31], "p": [1], "v": [0]})
    run("compact", table)
    check({3: 2, 4: 1, 6: 2, 8: None, 30: 1, 31: 4})

    spark.sql(f"update delta.`{table}` set v = 3 where id = 5").collect()
    theirs = latest(table)
    send("merge", table, {"id": [7, 32], "p": [1, 0], "v": [4, 4]}, "--on", "id", *write)
    check({5: theirs, 7: theirs + 1, 32: theirs + 1})

    run("restore", table, "--version", 0)
    run("vacuum", table)
    assert tracked(spark, table) == first
    run("verify", table)


def test_identity_values_are_never_given_twice(spark, tmp_path):
    table = tmp_path / "t"
    identity = "id bigint generated always as identity (start with 5 increment by 10)"
    spark.sql(f"create table delta.`{table}` (name string, {identity}) using delta").collect()
    spark.sql(f"insert into delta.`{table}` (name) values ('a')").collect()
    send("merge", table, {"name": ["a", "b", "c"]}, "--on", "name")
    send("merge", table, {"name": ["c", "d"]}, "--on", "name", *on_spark())
    send("append", table, {"name": ["e"]})
    ids = dict(spark.sql(f"select name, id from delta.`{table}`").collect())
    assert sorted(ids) == list("abcde")
    assert len(set(ids.values())) == 5
    assert all(value % 10 == 5 for value in ids.values())


def test_a_shallow_clone_leaves_its_source_alone(spark, tmp_path):
    source, clone = tmp_path / "the source", tmp_path / "clone"
    send("append", source, {"id": list(range(20)), "v": [0] * 20}, "--write-mode", "deletion-vectors")
    run("delete", source, "--where", "id = 1")
    spark.sql(f"create table delta.`{clone}` shallow clone delta.`{source}`").collect()
    before = {path: path.read_bytes() for path in source.rglob("*") if path.is_file()}
    send("merge", clone, {"id": [2, 20], "v": [1, 1]}, "--on", "id")
    theirs = spark.read.format("delta").load(str(clone)).toArrow()
    assert sorted(theirs["id"].to_pylist()) == [0, *range(2, 21)]
    assert sorted_rows(theirs) == sorted_rows(read_ours(clone))
    run("compact", clone)
    run("vacuum", clone, "--retain", "0s", "--force")
    assert {path: path.read_bytes() for path in before} == before
    assert sum(pq.read_metadata(path).num_rows for path in clone.glob("*.parquet")) == 20
