"""The local engine merges into Spark's tables, and Spark reads the result and writes on."""

import tarfile
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from engines import both, save, select

from support import SHARED, merge, read_ours, run, sorted_rows

VECTORS, BY_ID = "delta.enableDeletionVectors = true", "delta.columnMapping.mode = 'id'"
WIDENING, TIMESTAMPS = "delta.enableTypeWidening = true", "delta.enableInCommitTimestamps = true"
FEED, V2 = "delta.enableChangeDataFeed = true", "delta.checkpointPolicy = 'v2', delta.checkpointInterval = 2"
LAYOUTS = {
    "all at once": f"partitioned by (part) tblproperties ({VECTORS}, {BY_ID}, {WIDENING}, {TIMESTAMPS}, {FEED}, {V2})",
    "vectors": f"tblproperties ({VECTORS}, delta.checkpointInterval = 2)",
    "mapping by id": f"tblproperties ({BY_ID}, {FEED})",
    "mapping by name": "partitioned by (part) tblproperties (delta.columnMapping.mode = 'name')",
    "widening": f"tblproperties ({WIDENING})",
    "in-commit timestamps": f"tblproperties ({TIMESTAMPS})",
    "clustering": "cluster by (id) tblproperties (delta.checkpointInterval = 2)",
    "v2 checkpoints": f"tblproperties ({V2})",
}


@pytest.mark.parametrize(
    "layout", [pytest.param(name, marks=[pytest.mark.short] * (name == "all at once")) for name in LAYOUTS]
)
def test_features(spark, tmp_path, layout):
    table, options, text = tmp_path / "t", LAYOUTS[layout], "v"
    name = f"delta.`{table}`"
    spark.sql(f"create table {name} (id bigint, n int, v string, part int, s struct<a: bigint>) using delta {options}")
    spark.sql(f"insert into {name} select id, id, string(id), id % 2, named_struct('a', id) from range(0, 100, 1, 1)")
    spark.sql(f"delete from {name} where id % 10 = 9")
    if WIDENING in options:
        spark.sql(f"alter table {name} alter column n type bigint")
    if "columnMapping" in options:
        spark.sql(f"alter table {name} rename column v to `new name`")
        text = "new name"

    def row(key, n):
        return {"id": key, "n": n, text: str(n), "part": n % 2, "s": {"a": n}}

    model = {key: row(key, key) for key in range(100) if key % 10 != 9}
    large = 2**40 if WIDENING in options else 2**30
    for i, mode in enumerate(["deletion-vectors" if VECTORS in options else "rewrite", "rewrite"]):
        changes = [row(i, large + 1), row(10 * i + 9, large)]
        result = merge(table, pa.Table.from_pylist(changes), "--on", "id", "--write-mode", mode,
                       "--when-not-matched-by-source", f"delete if id = {51 + 2 * i}")  # fmt: skip
        assert (result["inserted"], result["updated"], result["deleted"]) == (1, 1, 1)
        model.update({values["id"]: values for values in changes})
        del model[51 + 2 * i]
    assert sorted_rows(select(spark, table)) == sorted_rows(pa.Table.from_pylist(list(model.values())))
    if FEED in options:
        feed = spark.sql(
            f"select _change_type, id, n from table_changes('{name}', {result['version']}, {result['version']})"
        )
        assert sorted(map(tuple, feed.collect())) == [
            ("delete", 53, 53), ("insert", 19, large), ("update_postimage", 1, large + 1), ("update_preimage", 1, 1),
        ]  # fmt: skip
    if TIMESTAMPS in options and layout != "all at once":
        times = [entry.timestamp for entry in spark.sql(f"describe history {name}").collect()]
        assert times == sorted(set(times), reverse=True)
    if layout == "clustering":
        assert spark.sql(f"describe detail {name}").first().clusteringColumns == ["id"]
        spark.sql(f"optimize {name}")

    source = save(tmp_path / "source", pa.Table.from_pylist([{**row(0, 5), "added": 1}, {**row(200, 6), "added": 2}]))
    assert both(table, source, "--on", "id", "--new-columns", "add") == (1, 1, 0)
    assert read_ours(table).num_rows == len(model) + 1
    run("verify", table)


def test_each_widening(spark, tmp_path):
    table = tmp_path / "t"
    name = f"delta.`{table}`"
    spark.sql(f"""create table {name} using delta tblproperties ({WIDENING}) as
        select int(id) as id, tinyint(id) as a, float(id / 3) as b, cast(id / 4 as decimal(4,2)) as c,
        date '2026-01-01' as d, int(id) as e, int(id) as f, array(int(id)) as g from range(0, 9, 1, 1)""")
    widened = {"id": "bigint", "a": "int", "b": "double", "c": "decimal(24,4)", "d": "timestamp_ntz", "e": "double",
               "f": "decimal(12,1)", "g.element": "bigint"}  # fmt: skip
    spark.sql(f"alter table {name} set tblproperties ('delta.feature.timestampNtz' = 'supported')")
    for column, wider in widened.items():
        spark.sql(f"alter table {name} alter column {column} type {wider}")
    model = select(spark, table).sort_by("id").to_pylist()
    assert read_ours(table).sort_by("id").to_pylist() == model
    model[2]["a"] = 100_000
    merge(table, pa.table({"id": [2], "a": [100_000]}), "--on", "id")
    assert select(spark, table).sort_by("id").to_pylist() == model


def test_rules(spark, tmp_path):
    table = tmp_path / "t"
    name = f"delta.`{table}`"
    spark.sql(f"""create table {name} (id bigint not null, at timestamp,
        day date generated always as (cast(at as date)), n int default 7, code varchar(2))
        using delta partitioned by (day)
        tblproperties ('delta.feature.allowColumnDefaults' = 'supported')""")
    spark.sql(f"alter table {name} add constraint positive check (n > 0)")

    def merged(csv):
        return both(table, save(tmp_path / "source", csv), "--on", "id", "--when-not-matched", "insert")

    assert merged("id,at\n1,2026-01-01 23:00:00\n2,2026-01-02 00:00:00\n") == (2, 0, 0)
    assert merged("id,at\n1,2026-03-04 05:06:07\n") == (0, 1, 0)
    for written in (table, tmp_path / "copy"):
        rows = select(spark, written).select(["id", "day", "n"]).sort_by("id").to_pydict()
        assert rows == {"id": [1, 2], "day": [date(2026, 3, 4), date(2026, 1, 2)], "n": [7, 7]}
    for csv in ["id,n\n1,0\n", "id,n\n,1\n", "id,code\n1,abc\n", "id,at,day\n1,2026-01-01 00:00:00,2026-01-02\n"]:
        assert merged(csv)[0] == 3, csv
    spark.sql(f"alter table {name} set tblproperties (delta.appendOnly = true)")
    assert merged("id,n\n3,1\n") == (1, 0, 0)
    assert "append" in merged("id,n\n3,2\n")[2]


@pytest.mark.skipif(not (SHARED / "public").is_dir(), reason="the public tables are absent")
def test_public_table_mapped_by_id(spark, tmp_path):
    with tarfile.open(SHARED / "public" / "delta" / "table-with-columnmapping-mode-id.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    table, key = tmp_path / "table", "IntegerType"
    expected = pq.read_table(tmp_path / "expected")
    model = expected.to_pylist()
    changed = {**next(row for row in model if row[key] == 1), "StringType": "changed"}
    changes = [changed, {**changed, key: 99}]
    merge(table, pa.Table.from_pylist(changes, read_ours(table).schema), "--on", key)
    wanted = pa.Table.from_pylist([row for row in model if row[key] != 1] + changes, expected.schema)
    assert sorted_rows(select(spark, table)) == sorted_rows(wanted)
