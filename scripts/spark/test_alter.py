"""Spark reads a table after each alter, widening and Z-order, and goes on writing to it."""

import pyarrow as pa
import pytest
from engines import select

from support import merge, read_ours, run, sorted_rows


@pytest.mark.short
def test_alter_in_turn_with_spark(spark, tmp_path):
    table = tmp_path / "t"

    def insert(columns, values):
        spark.sql(f"insert into delta.`{table}` ({columns}) values ({values})").collect()

    def check(ids):
        theirs = select(spark, table)
        assert sorted(theirs["id"].to_pylist()) == ids
        assert sorted_rows(theirs) == sorted_rows(read_ours(table))

    rows = pa.table({"id": [1, 2], "day": [1, 2], "n": pa.array([1, 2], pa.int32()), "old": ["a", "b"]})
    merge(table, rows, "--on", "id")
    run("alter", table, "--check", "positive=n > 0", "--not-null", "id", "--comment", "n=Count")
    run("alter", table, "--rename", "n=total", "--partition-by", "day", "--rewrite")
    insert("id, day, total, old", "3, 1, 3, 'c'")
    check([1, 2, 3])

    run("set", table, "--enable", "columnMapping,typeWidening", "--property", "delta.checkpointInterval=2")
    run("alter", table, "--rename", "total=the total", "--drop", "old", "--add", "old=string", "--default", "old='x'")
    wide = pa.table({"id": [4], "day": [2], "the total": [1 << 40]})
    merge(table, wide, "--widen", "--when-not-matched", "insert")
    run("compact", table, "--zorder-by", "id,the total", "--where", "day = 2")
    insert("id, day, `the total`", "5, 1, 5")
    with pytest.raises(Exception, match="positive"):
        insert("id, day, `the total`", "6, 1, 0")
    check([1, 2, 3, 4, 5])
    assert read_ours(table).sort_by("id")["old"].to_pylist() == [None, None, None, "x", "x"]
    run("verify", table)
