"""Other engines read the tables that mergeinsert writes, and go on writing to them."""

import re

import pyarrow as pa
import pytest

from iceberg.checks import by_id, expect_filters, expect_rows, flat_columns, notes, replaced, upserted, without
from iceberg.engines import DUCKDB, OURS, PYICEBERG, load_pyiceberg
from iceberg.theirs import every_type
from support import MODES, merge, read_ours, report, run

short = pytest.mark.short


def columns_for_spark(columns):
    """Spark's filters on a UUID miss rows, in its own files too."""
    return [name for name in columns if name != "uid"]


def write_and_change(table, without_columns, *settings):
    """Creates a table, and then inserts, updates and deletes twice. Returns its rows."""

    def rows(ids, values_of):
        return replaced(every_type(values_of), "id", list(ids)).drop_columns(without_columns)

    expected = rows(range(24), range(24))
    assert merge(table, expected, "--on", "id", *settings)["created"]
    # Updated rows take the values of others, so they move between partitions and beyond their file's bounds.
    for source, gone in (rows([2, 7, 10, 30], [25, 10, 3, 30]), [4, 23]), (rows([2, 12, 31], [1, 27, 32]), [13, 30]):
        assert merge(table, source)["inserted"] == 1
        assert report("delete", table, "--where", f"id in {tuple(gone)}")["deleted"] == 2
        expected = without(upserted(expected, source), gone)
    run("verify", table)
    return expected


@pytest.mark.parametrize(
    "table, table_format, mode",
    [
        pytest.param("directory", "iceberg", "rewrite", marks=short),
        pytest.param("catalog", "iceberg", "deletion-vectors", marks=short),
        ("catalog", "iceberg-v3", "rewrite"),
        pytest.param("directory", "iceberg-v3", "deletion-vectors", marks=short),
    ],
    indirect=["table"],
)
def test_every_type(spark, table, table_format, mode):
    rows = write_and_change(table, ["clock"], "--table-format", table_format, "--write-mode", mode)  # Spark has no time
    expect_rows(table, rows, OURS, PYICEBERG, DUCKDB, spark)
    expect_filters(table, rows, columns_for_spark(flat_columns(rows)), OURS, PYICEBERG, DUCKDB, spark)

    files = spark.select(table, "select content, file_format from {t}.files").to_pylist()
    deletes = {(file["content"], file["file_format"]) for file in files} - {(0, "PARQUET")}
    assert deletes == (set() if mode == "rewrite" else {(1, "PARQUET" if table_format == "iceberg" else "PUFFIN")})


@pytest.mark.parametrize("mode", MODES)
def test_icebergs_own_types_keep_their_meaning(table, mode):
    rows = write_and_change(table, [], "--write-mode", mode)
    schema = load_pyiceberg(table).schema()
    assert [str(schema.find_type(name)) for name in ("clock", "uid", "code")] == ["time", "uuid", "fixed[3]"]
    expect_rows(table, rows, OURS, PYICEBERG, DUCKDB)
    expect_filters(table, rows, ["clock", "uid", "code"], OURS, PYICEBERG, DUCKDB)


PARTITIONINGS = [
    pytest.param("day(ts),bucket(16,id)", marks=short),
    "note,flag,n,ratio,score,price,total,large",
    "day,ts,wall,bytes",
    "clock",
    pytest.param("bucket(5,note),bucket(5,n),bucket(5,price),bucket(5,large),bucket(5,day),bucket(5,wall)", marks=short),
    "bucket(5,ts),bucket(5,bytes),bucket(5,code),bucket(5,uid)",
    "bucket(5,clock)",
    pytest.param("truncate(8,id),truncate(3,note),truncate(20,n),truncate(500,price),truncate(1,bytes)", marks=short),
    "year(day),hour(ts),year(wall)",
    "month(day),month(ts),hour(wall)",
]


@pytest.mark.parametrize("partitioning", PARTITIONINGS)
def test_every_transform(spark, table, partitioning):
    has_time, table_format = "clock" in partitioning, "iceberg-v3" if "bucket" in partitioning else "iceberg"
    settings = "--table-format", table_format, "--write-mode", "deletion-vectors", "--partition-by", partitioning
    rows = write_and_change(table, [] if has_time else ["clock"], *settings)
    loaded = load_pyiceberg(table)
    columns = [loaded.schema().find_column_name(field.source_id) for field in loaded.spec().fields]
    readers = [OURS, PYICEBERG, DUCKDB] + [spark] * (not has_time)
    expect_rows(table, rows, *readers)
    if re.search(r"(year|month|day|hour|truncate)\(", partitioning):
        readers.remove(DUCKDB)  # it rounds values below zero wrongly when it prunes, in Spark's tables too
    expect_filters(table, rows, columns if has_time else columns_for_spark(columns), *readers)


def test_partitions_by_fixed_bytes_and_by_uuid(table):
    """Spark's Iceberg 1.12 puts a length before a fixed value in a manifest, and expects one, against the specification."""
    rows = write_and_change(table, [], "--write-mode", "deletion-vectors", "--partition-by", "code,uid")
    expect_rows(table, rows, OURS, PYICEBERG, DUCKDB)
    expect_filters(table, rows, ["code"], OURS, PYICEBERG, DUCKDB)
    expect_filters(table, rows, ["uid"], OURS, DUCKDB)  # pyiceberg finds no partition by a UUID, in Spark's tables too


@short
def test_odd_names_and_partition_values(spark, table):
    values = ["x y", "50%", "a/b", "k=v", "..", "né€", "a+b", "q?#&", "a%20b", "", "null", None]
    rows = pa.table({"id": range(24), "p": values * 2, "1st name": ["a"] * 24, "größe-x": [1] * 24})
    merge(table, rows, "--on", "id", "--partition-by", "p,größe-x", "--write-mode", "deletion-vectors")
    source = replaced(rows[:12], "1st name", ["b"] * 12)
    assert merge(table, source)["updated"] == 12
    run("vacuum", table, "--retain", "0s", "--force")
    expect_rows(table, upserted(rows, source), OURS, PYICEBERG, DUCKDB, spark)
    expect_filters(table, rows, ["p"], OURS, PYICEBERG, DUCKDB, spark)


@pytest.mark.parametrize("mode", MODES)
def test_patched_pages_of_a_large_file(spark, table, mode):
    rows = pa.table({"id": range(200_000), "note": [f"note {key}" for key in range(200_000)]})
    merge(table, rows, "--on", "id", "--table-format", "iceberg-v3", "--write-mode", mode)
    for source in notes([5, 70_000, 199_999], "a first"), notes(range(100_000, 140_000, 2), "zz last"):
        merge(table, source)
        rows = upserted(rows, source)
    for reader in PYICEBERG, DUCKDB, spark:
        assert reader.read(table).sort_by("id").to_pydict() == rows.sort_by("id").to_pydict(), reader.name
    expect_filters(table, rows, ["id", "note"], PYICEBERG, DUCKDB, spark)


def upsert_with_spark(spark, table, ids, note):
    source = f"select id, '{note}' as note from range({ids.start}, {ids.stop})"
    clauses = "when matched then update set * when not matched then insert *"
    spark.run(table, f"merge into {{t}} t using ({source}) s on t.id = s.id {clauses}")


@pytest.mark.parametrize(
    "table, table_format, mode",
    [
        ("catalog", "iceberg", "rewrite"),
        pytest.param("directory", "iceberg", "deletion-vectors", marks=short),
        ("directory", "iceberg-v3", "rewrite"),
        pytest.param("catalog", "iceberg-v3", "deletion-vectors", marks=short),
    ],
    indirect=["table"],
)
def test_spark_and_we_take_turns(spark, table, table_format, mode):
    rows = notes(range(100), "first")
    settings = "--table-format", table_format, "--write-mode", mode, "--partition-by", "bucket(2,id)"
    merge(table, rows, "--on", "id", "--txn", "job:0", *settings)
    run("index", "create", table)
    upkeep = [
        ("rewrite_position_delete_files", "options => map('rewrite-all', 'true')"),
        ("rewrite_manifests",),
        ("rewrite_data_files", "options => map('rewrite-all', 'true')"),
        ("expire_snapshots", "older_than => timestamp '2100-01-01'"),
    ]
    for turn, procedure in enumerate(upkeep):
        ours, theirs = notes([turn, 50 + 3 * turn, 200 + turn], "ours"), range(49 + 3 * turn, 53 + 3 * turn)
        assert merge(table, ours, "--txn", f"job:{turn}")["txn_skipped"]
        assert merge(table, ours, "--txn", f"job:{turn + 1}", "--use-index", "always")["updated"] == 2
        upsert_with_spark(spark, table, theirs, "theirs")
        spark.call(table, *procedure)
        rows = upserted(upserted(rows, ours), notes(theirs, "theirs"))
        expect_rows(table, rows, OURS)
    run("compact", table)
    run("vacuum", table, "--retain", "0s", "--force")
    run("verify", table)
    expect_rows(table, rows, OURS, PYICEBERG, DUCKDB, spark)


@pytest.mark.parametrize("mode", MODES)
def test_pyiceberg_and_duckdb_write_after_us(table, mode):
    rows = notes(range(20), "first")
    merge(table, rows, "--on", "id", "--write-mode", mode)
    merge(table, notes([1, 2], "ours"))
    load_pyiceberg(table).upsert(notes([2, 3, 20], "pyiceberg"), ["id"])
    merge(table, notes([3, 4], "ours"), "--write-mode", "deletion-vectors")
    run("set", table, "--write-mode", "deletion-vectors")  # DuckDB does not rewrite files
    DUCKDB.run(table, "update {t} set note = 'duckdb' where id in (4, 5, 6)")
    merge(table, notes([6, 7], "ours"))
    for source in notes([1, 3, 6, 7], "ours"), notes([2, 20], "pyiceberg"), notes([4, 5], "duckdb"):
        rows = upserted(rows, source)
    expect_rows(table, rows, OURS, PYICEBERG, DUCKDB)


@pytest.mark.parametrize("mode", [pytest.param(mode, marks=short) for mode in MODES])
def test_rows_keep_their_lineage(spark, table, mode):
    def lineage():
        query = "select id, _row_id, _last_updated_sequence_number from {t}"
        found = {
            key: (row_id, version) for key, row_id, version in zip(*spark.select(table, query).to_pydict().values(), strict=True)
        }
        assert len({row_id for row_id, _ in found.values()} - {None}) == len(found), found
        return found

    settings = "--table-format", "iceberg-v3", "--write-mode", mode, "--partition-by", "truncate(1,note)"
    created = merge(table, notes(range(20), "first"), "--on", "id", *settings)["version"]
    first = lineage()
    assert {version for _, version in first.values()} == {created}

    merged = merge(table, pa.concat_tables([notes([1, 20], "fresh"), notes([2], "moved")]))["version"]
    run("delete", table, "--where", "id = 3")
    second = lineage()
    kept = {key: (row_id, merged if key in (1, 2) else created) for key, (row_id, _) in first.items() if key != 3}
    assert second == kept | {20: (second[20][0], merged)} and second[20][0] != first[3][0]

    upsert_with_spark(spark, table, range(19, 22), "from Spark")
    third = lineage()
    assert all(third[key][0] == second[key][0] for key in second)
    assert report("compact", table, "--sort-by", "id")["committed"]
    assert lineage() == third
    restored = report("restore", table, "--version", created)["version"]
    assert lineage() == {key: (row_id, restored) for key, (row_id, _) in first.items()}


@short
def test_spark_travels_through_our_history(spark, table):
    merge(table, notes(range(10), "first"), "--on", "id", "--write-mode", "deletion-vectors")
    run("set", table, "--property", "commit.manifest.min-count-to-merge=4")
    for key in range(12):
        merge(table, notes([key, 100 + key], "later"))
    snapshots = load_pyiceberg(table).snapshots()
    for snapshot in snapshots[::5] + snapshots[-1:]:
        theirs = spark.select(table, f"select * from {{t}} version as of {snapshot.snapshot_id}")
        assert by_id(theirs) == by_id(read_ours(table, "--version", snapshot.sequence_number))

    # Planners trust the totals of a snapshot's summary.
    totals = spark.select(table, "select content, count(*) files, sum(record_count) rows from {t}.files group by 1")
    counted = {row["content"]: (str(row["files"]), str(row["rows"])) for row in totals.to_pylist()}
    summary = snapshots[-1].summary
    assert (summary["total-data-files"], summary["total-records"]) == counted[0]
    assert (summary["total-delete-files"], summary["total-position-deletes"]) == counted.get(1, ("0", "0"))


@short
def test_duckdb_gives_each_file_its_own_vector(table):
    """In one Puffin file, it would take a large vector for the small ones after it."""
    rows = pa.table({"id": range(40_000), "part": [key // 10_000 for key in range(40_000)]})
    settings = "--table-format", "iceberg-v3", "--write-mode", "deletion-vectors", "--partition-by", "part"
    merge(table, rows, "--on", "id", *settings)
    run("delete", table, "--where", "id % (7 + 300 * part) = 1", "--threads", "1")
    expect_rows(table, without(rows, [key for key in range(40_000) if key % (7 + 300 * (key // 10_000)) == 1]), DUCKDB)
