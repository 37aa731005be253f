"""Spark reads what the local engine writes."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest
from engines import select

from support import merge, read_ours, run, sorted_rows

PARTS = ["x y", "a/b=%20", "é", None]


def row(key, version):
    return {
        "id": key, "part": PARTS[(key + version // 6) % 4], "version": version,
        "text": f"{key % 97:03}" + "é" * (key % 40),
        "price": Decimal(key - 50) / 100, "ratio": float("nan") if key == 70 else key / 7,
        "day": date(1500, 1, 1) + timedelta(key), "at": datetime(2026, 1, 1, tzinfo=UTC) + timedelta(microseconds=key),
        "clock": datetime(1969, 12, 31, 23, 59, 59, key), "nested": {"items": [key, None][: key % 3]},
    }  # fmt: skip


def table_of(rows):
    return pa.Table.from_pylist(list(rows))


@pytest.mark.parametrize(
    "mode, partitions",
    [
        pytest.param("rewrite", [], marks=pytest.mark.short),
        pytest.param("deletion-vectors", ["--partition-by", "part"], marks=pytest.mark.short),
        ("rewrite", ["--partition-by", "part,version", "--compression", "zstd"]),
        ("deletion-vectors", ["--compression", "gzip"]),
    ],
)
def test_rows_checkpoint_and_feed(spark, tmp_path, mode, partitions):
    table, model = tmp_path / "t", {key: row(key, 0) for key in range(2000)}
    merge(table, table_of(model.values()), "--on", "id", "--change-feed", "--write-mode", mode, *partitions)
    run("index", "create", table)
    feed, version = [], 0
    while not list(table.glob("_delta_log/*.checkpoint*.parquet")) or version % 4 != 2:
        version += 1
        changed, gone = [row(key, version % 12) for key in (version * 7, 2000 + version)], model.pop(1999 - version)
        flags = [
            f"--when-matched=delete if source.id = {gone['id']}",
            "--when-matched=update",
            "--when-not-matched=insert",
        ]
        at = merge(table, table_of([*changed, gone]), *flags)["version"]
        kinds = {
            "update_preimage": model[version * 7],
            "update_postimage": changed[0],
            "insert": changed[1],
            "delete": gone,
        }
        feed += [{**values, "_change_type": kind, "_commit_version": at} for kind, values in kinds.items()]
        model.update({values["id"]: values for values in changed})

    assert sorted_rows(select(spark, table)) == sorted_rows(table_of(model.values()))
    # Each of these is at the edge of a file's statistics.
    where = f"at >= '2026-01-01 00:00:00.{2000 + version:06}' or price = -0.5 or part = 'é' and day < '1500-01-09'"
    assert sorted_rows(select(spark, table, where)) == sorted_rows(read_ours(table, "--where", where)) != []
    assert select(spark, table, "ratio > 1e9")["id"].to_pylist() == [70]  # NaN is the greatest number
    changes = spark.read.format("delta").options(readChangeFeed=True, startingVersion=1).load(str(table))
    assert sorted_rows(changes.drop("_commit_timestamp").toArrow()) == sorted_rows(table_of(feed))


@pytest.mark.parametrize("mode", [pytest.param("rewrite", marks=pytest.mark.short), "deletion-vectors"])
def test_copied_chunks_and_large_vectors(spark, tmp_path, mode):
    table, rows = tmp_path / "t", 300_000
    ids = list(range(rows))
    merge(
        table, pa.table({"id": ids, "n": ids, "text": [f"t{key}" for key in ids]}), "--on", "id", "--write-mode", mode
    )
    merge(table, pa.table({"id": ids[5:100_000:9], "n": [-1] * 11_111}))
    merge(table, pa.table({"id": ids[-3000::2]}), "--when-matched", "delete")
    model = {key: -1 if key < 100_000 and key % 9 == 5 else key for key in set(ids) - set(ids[-3000::2])}
    got = select(spark, table).sort_by("id").to_pydict()
    assert got == {
        "id": sorted(model),
        "n": [model[key] for key in sorted(model)],
        "text": [f"t{key}" for key in sorted(model)],
    }
    for where in ["n = -1 and id > 99900", "id between 131070 and 131075", "text = 't299999' or text = 't299998'"]:
        assert sorted_rows(select(spark, table, where)) == sorted_rows(read_ours(table, "--where", where)) != []


@pytest.mark.short
def test_after_upkeep(spark, tmp_path):
    table = tmp_path / "t"
    merge(table, table_of(row(key, 0) for key in range(100)), "--on", "id")
    run("set", table, "--write-mode", "deletion-vectors")
    wanted = merge(table, table_of([{**row(3, 1), "added": 1}]), "--new-columns", "add")["version"]
    rows = sorted_rows(read_ours(table))
    merge(table, table_of([row(4, 2)]))
    run("compact", table, "--sort-by", "text")
    run("restore", table, "--version", wanted)
    run("vacuum", table, "--retain", "0h", "--force")
    assert sorted_rows(select(spark, table)) == rows
    spark.conf.set("spark.databricks.delta.retentionDurationCheck.enabled", "false")
    spark.sql(f"vacuum delta.`{table}` retain 0 hours")
    run("verify", table)
    assert sorted_rows(read_ours(table)) == rows
