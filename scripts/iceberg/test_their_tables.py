"""mergeinsert reads the tables that Spark and pyiceberg write, and merges into them."""

import pyarrow.compute as pc
import pytest

from iceberg.checks import by_id, expect_filters, expect_rows, flat_columns, notes, replaced, upserted, without
from iceberg.engines import DUCKDB, OURS, PYICEBERG
from iceberg.theirs import BY_PYICEBERG, BY_SPARK, PLAIN, create, insert
from support import merge, read_ours, report, run

EXIT_UNSUPPORTED = 6
SHORT = {
    "position_delete_files", "deletion_vectors", "equality_deletes", "partition_evolution", "schema_evolution",
    "name_mapping", "defaults", "version_1", "pyiceberg_types", "pyiceberg_partitions", "pyiceberg_upserts",
}  # fmt: skip
# The tables that pyiceberg and DuckDB do not both read as Spark wrote them.
OTHER_READERS = {
    "equality_deletes": [],  # pyiceberg has none, and DuckDB fails on a null in one
    "equality_deletes_on_a_dropped_column": [],
    "version_1": [PYICEBERG],  # after an upgrade, DuckDB misses the sequence numbers in the old manifests
    "schema_evolution": [DUCKDB],  # pyiceberg reads a null list of structs as an empty one
    "name_mapping": [DUCKDB],
}
NAMES = [name for name in [*BY_SPARK, *BY_PYICEBERG] if name not in ("variant", "empty")]


@pytest.mark.parametrize("name", [pytest.param(name, marks=[pytest.mark.short] * (name in SHORT)) for name in NAMES])
def test_we_read_it_and_merge_into_it(spark, table, name):
    if name in BY_SPARK:
        BY_SPARK[name](spark, table)
        readers = [spark, *OTHER_READERS.get(name, [PYICEBERG, DUCKDB])]
    else:
        BY_PYICEBERG[name](table)
        readers = [PYICEBERG, DUCKDB]
    rows = readers[0].read(table).sort_by("id")
    expect_rows(table, rows, OURS)
    expect_filters(table, rows, flat_columns(rows), OURS)
    assert report("verify", table)["rows"] == report("scan", table, "--count")["count"] == len(rows)

    if name in ("version_1", "void_transform"):
        refused = run("delete", table, "--all", check=False)
        assert refused.returncode == EXIT_UNSUPPORTED and b"version 1" in refused.stderr
        spark.run(table, "alter table {t} set tblproperties ('format-version' = '2')")

    ids = rows["id"].to_pylist()
    for turn, mode in enumerate(["deletion-vectors", "rewrite"]):
        # Key 1 has been deleted from most of the tables, and must count as new there.
        keys = list(dict.fromkeys([1, ids[3 + turn], ids[-2 - turn], 100 + turn]))
        source = replaced(replaced(rows.sort_by("id").take([5, 6, 7, 8][: len(keys)]), "id", keys), "note", [mode] * len(keys))
        result = merge(table, source, "--on", "id", "--write-mode", mode)
        assert result["updated"] == pc.sum(pc.is_in(source["id"], rows["id"])).as_py()
        assert report("delete", table, "--where", f"id = {ids[9 + turn]}", "--write-mode", mode)["deleted"] == 1
        rows = without(upserted(rows, source), [ids[9 + turn]])
        expect_rows(table, rows, OURS, *readers)

    run("compact", table, "--sort-by", "id")
    run("vacuum", table, "--retain", "0s", "--force")
    run("verify", table)
    expect_rows(table, rows, OURS, *readers)


def test_a_table_without_a_snapshot(spark, table):
    BY_SPARK["empty"](spark, table)
    assert len(read_ours(table)) == 0
    assert not merge(table, notes([1], "a"), "--on", "id")["created"]
    expect_rows(table, notes([1], "a"), OURS, spark)


def test_variants_survive(spark, table):
    BY_SPARK["variant"](spark, table)
    query = "select id, to_json(doc) as doc from {t}"
    before = by_id(spark.select(table, query))
    for key, mode in enumerate(["deletion-vectors", "rewrite"]):
        assert merge(table, notes([key], mode), "--on", "id", "--write-mode", mode)["updated"] == 1
    assert by_id(spark.select(table, query)) == before


@pytest.mark.short
def test_the_table_gives_the_key_and_the_write_mode(spark, table):
    BY_SPARK["identifier_fields"](spark, table)
    for mode, delete_files in ("copy-on-write", 0), ("merge-on-read", 1):
        spark.run(table, f"alter table {{t}} set tblproperties ('write.merge.mode' = '{mode}')")
        assert merge(table, notes([1], mode))["updated"] == 1
        assert len(spark.select(table, "select content from {t}.delete_files")) == delete_files


def test_an_insert_takes_the_write_default(spark, table):
    BY_SPARK["defaults"](spark, table)
    merge(table, notes([1, 100], "merged"), "--on", "id", "--when-not-matched", "insert")
    found = spark.select(table, "select status, level from {t} where note = 'merged' order by id")
    assert found.to_pydict() == {"status": ["initial", "written"], "level": [7, 7]}


@pytest.mark.short
def test_branches_and_tags_outlive_our_upkeep(spark, table):
    BY_SPARK["branches_and_tags"](spark, table)

    def rows_of_refs():
        return [by_id(spark.select(table, f"select * from {{t}} version as of '{ref}'")) for ref in ("first", "audit")]

    before = rows_of_refs()
    assert merge(table, notes([1, 25], "merged"), "--on", "id")["updated"] == 2
    run("compact", table)
    run("vacuum", table, "--retain", "0s", "--force")
    assert rows_of_refs() == before


@pytest.mark.parametrize("name", ["just_upgraded", "upgraded", "row_lineage"])
def test_their_rows_get_ids_and_keep_them(spark, table, name):
    BY_SPARK[name](spark, table)
    seen = {}
    for key, mode in (0, "deletion-vectors"), (3, "rewrite"), (4, "deletion-vectors"):
        seen |= {
            row["id"]: row["_row_id"] for row in spark.select(table, "select id, _row_id from {t} where _row_id >= 0").to_pylist()
        }
        merge(table, notes([key, 100 + key], mode), "--on", "id", "--write-mode", mode, "--when-not-matched", "insert")
        now = {row["id"]: row["_row_id"] for row in spark.select(table, "select id, _row_id from {t}").to_pylist()}
        assert seen.items() <= now.items() and len(set(now.values()) - {None}) == len(now)


@pytest.mark.parametrize("file_format", ["orc", "avro"])
def test_other_file_formats_are_refused_by_name(spark, table, file_format):
    spark.run(table, create(PLAIN, properties={"write.format.default": file_format}), insert(PLAIN, 20, 30))
    for command in ["scan", table], ["delete", table, "--where", "id = 1"]:
        refused = run(*command, check=False)
        assert refused.returncode == EXIT_UNSUPPORTED and file_format in refused.stderr.decode().lower()
