"""Spark reads a table after each append, update, delete and purge, and goes on writing to it."""

import pyarrow as pa
import pytest
from engines import select

from support import arrow_stream, read_ours, run, sorted_rows


def send(command, table, ids, *flags):
    rows = pa.table({"id": ids, "day": [i // 10 for i in ids], "name": [f"name {i}" for i in ids]})
    run(command, table, "-", *flags, stdin=arrow_stream(rows))


@pytest.mark.parametrize("mode", ["rewrite", pytest.param("deletion-vectors", marks=pytest.mark.short)])
def test_edits_in_turn_with_spark(spark, tmp_path, mode):
    table = tmp_path / "t"

    def check(ids):
        theirs = select(spark, table)
        assert sorted(theirs["id"].to_pylist()) == sorted(ids)
        assert sorted_rows(theirs) == sorted_rows(read_ours(table))

    send("append", table, list(range(40)), "--partition-by", "day", "--change-feed", "--write-mode", mode)
    send("append", table, [10, 11], "--replace-where", "day = 1")
    send("merge", table, [20], "--replace-by", "day")
    run("update", table, "--set", "name = 'zz-secret'", "--where", "id = 5")
    run("delete", table, "--where", "id = 31")
    run("delete", table, "--where", "day = 3")
    left = [*range(12), 20]
    check(left)
    changes = spark.read.format("delta").options(readChangeFeed=True, startingVersion=1).load(str(table))
    counts = dict(changes.groupBy("_change_type").count().collect())
    assert counts == {"insert": 3, "delete": 30, "update_preimage": 1, "update_postimage": 1}

    # The session has the old log in its cache, and its commit has the value in its condition.
    spark.sql(f"update delta.`{table}` set id = 50 where name = 'zz-secret'").collect()
    run("delete", table, "--where", "name = 'zz-secret'", "--purge", "--force")
    left.remove(5)
    check(left)
    assert not [path for path in table.rglob("*") if path.is_file() and b"zz-secret" in path.read_bytes()]

    spark.sql(f"delete from delta.`{table}` where id = 6").collect()
    left.remove(6)
    send("append", table, [60])
    check([*left, 60])
    run("verify", table)
