"""Variant columns that Spark wrote, shredded or not, are carried through our merges, and Spark reads ours."""

import json

import pyarrow.parquet as pq
import pytest

from support import run

VALUES = {1: {"a": 1, "b": ["x", None], "c": 2.5}, 2: {"a": "text"}, 3: [1, {"a": 2}], 4: "12", 5: None}
NEW_VALUES = {2: {"z": [True, 1.25], "a": "é"}, 6: "7"}
SHREDDING = {
    "spark.sql.variant.writeShredding.enabled": "true",
    "spark.sql.variant.allowReadingShredded": "true",
    "spark.sql.variant.inferShreddingSchema": "true",
}


@pytest.mark.parametrize("shredded", [pytest.param(True, marks=pytest.mark.short), False])
def test_variant(spark, tmp_path, shredded):
    table, source = tmp_path / "t", tmp_path / "new.jsonl"
    name = f"delta.`{table}`"
    properties = "tblproperties (delta.enableVariantShredding = true)" if shredded else ""
    spark.sql(f"create table {name} (id bigint, n bigint, v variant, l array<variant>) using delta {properties}")
    settings = SHREDDING if shredded else {}
    for setting, value in settings.items():
        spark.conf.set(setting, value)
    try:
        # Spark shreds a file only if its values are of one kind, so the objects get a file of their own.
        for keys in (1, 2, 5), (3, 4):
            rows = ", ".join(f"({key}, '{json.dumps(VALUES[key])}')" for key in keys)
            spark.sql(
                f"insert into {name} select /*+ coalesce(1) */ id, 0, parse_json(j), array(parse_json(j)) "
                f"from values {rows} as given(id, j)"
            )
    finally:
        for setting in settings:
            spark.conf.unset(setting)
    leaves = [leaf.path for path in table.glob("*.parquet") for leaf in pq.ParquetFile(path).schema]
    assert any("typed_value" in leaf for leaf in leaves) == shredded

    source.write_text("".join(json.dumps({"id": key, "n": 1, "v": v}) + "\n" for key, v in NEW_VALUES.items()))
    run("merge", table, source, "--on", "id", "--when-not-matched", "insert")

    want = {key: (v, [VALUES[key]] if key in VALUES else None) for key, v in (VALUES | NEW_VALUES).items()}
    theirs = spark.sql(f"select id, to_json(v), coalesce(to_json(l), 'null') from {name}").collect()
    assert {key: (json.loads(v), json.loads(items)) for key, v, items in theirs} == want
    ours = map(json.loads, run("scan", table, "--format", "jsonl").stdout.splitlines())
    assert {row["id"]: (row["v"], row["l"]) for row in ours} == want
