"""Spark sees the same values and settings after the local engine has changed its table."""

from datetime import UTC, date, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from engines import on_spark, save

from support import merge, read_ours, run

pytestmark = pytest.mark.short

OLD = ["0001-01-02 00:00:00", "1000-02-28 12:00:00", "1582-10-04 23:00:00", "1850-06-01 01:02:03"]


def texts(spark, query):
    return [tuple(row) for row in spark.sql(query).collect()]


@pytest.mark.parametrize("stored_as", ["INT96", "TIMESTAMP_MICROS"])
def test_a_rewrite_keeps_the_values_of_the_legacy_calendar(spark_in_california, tmp_path, stored_as):
    spark, table = spark_in_california, tmp_path / "t"
    spark.conf.set("spark.sql.parquet.datetimeRebaseModeInWrite", "LEGACY")
    spark.conf.set("spark.sql.parquet.int96RebaseModeInWrite", "LEGACY")
    spark.conf.set("spark.sql.parquet.outputTimestampType", stored_as)
    values = ", ".join(f"({key}L, '{text}')" for key, text in enumerate(OLD))
    rows = spark.sql(f"select id, 0L n, date(t) day, timestamp(t) at from values {values} as old(id, t)")
    rows.coalesce(1).write.format("delta").save(str(table))
    (file,) = table.glob("*.parquet")
    assert b"org.apache.spark.legacyDateTime" in pq.read_metadata(file).metadata

    assert merge(table, pa.table({"id": [0], "n": [1]}), "--on", "id")["files_removed"] == 1
    seen = texts(spark, f"select string(day), string(at), unix_micros(at) from delta.`{table}` order by id")
    assert [row[:2] for row in seen] == [(text[:10], text) for text in OLD]
    assert read_ours(table).sort_by("id")["at"].cast(pa.int64()).to_pylist() == [row[2] for row in seen]


def test_our_files_name_their_calendar(spark, tmp_path):
    table, moments = tmp_path / "t", [datetime.fromisoformat(text).replace(tzinfo=UTC) for text in OLD]
    merge(table, pa.table({"day": [moment.date() for moment in moments], "at": moments}), "--on", "day")
    query = f"select string(day), string(at) from delta.`{table}` order by day"
    # This mode refuses old dates in a file that names no calendar. It is the default of Spark 3.
    spark.conf.set("spark.sql.parquet.datetimeRebaseModeInRead", "EXCEPTION")
    try:
        assert texts(spark, query) == [(text[:10], text) for text in OLD]
    finally:
        spark.conf.unset("spark.sql.parquet.datetimeRebaseModeInRead")


def test_generated_columns_follow_the_time_zone(spark_in_california, tmp_path):
    spark, table, evening = spark_in_california, tmp_path / "t", datetime(2024, 1, 2, 3, tzinfo=UTC)
    name = f"delta.`{table}`"
    spark.sql(f"""create table {name} (id bigint, ts timestamp, n bigint, h int generated always as (hour(ts)),
        day date generated always as (cast(ts as date))) using delta partitioned by (day)""")
    spark.sql(f"alter table {name} add constraint late check (hour(ts) > 12)")
    spark.sql(f"insert into {name} (id, ts, n) values (1, timestamp '2024-01-02 03:00:00Z', 0)")
    source = save(tmp_path / "source", {"id": [1, 2], "ts": [evening] * 2, "n": [1, 1]})
    args = ["merge", table, source, "--on", "id", "--when-not-matched", "insert", "--time-zone", "America/Los_Angeles"]
    run(*args)
    query = f"select id, n, day, h from {name} where ts = timestamp '2024-01-02 03:00:00Z' order by id"
    assert texts(spark, query) == [(1, 1, date(2024, 1, 1), 19), (2, 1, date(2024, 1, 1), 19)]
    refused = run(*args, *on_spark(), check=False)
    assert refused.returncode == 2 and b"--time-zone" in refused.stderr


def test_spark_writes_on_after_a_restore(spark, tmp_path):
    table = tmp_path / "t"
    name = f"delta.`{table}`"
    spark.sql(f"create table {name} (id bigint) using delta cluster by (id)")
    spark.sql(f"alter table {name} add column later bigint")
    spark.sql(f"alter table {name} cluster by (later)")
    spark.sql(f"alter table {name} set tblproperties (delta.dataSkippingStatsColumns = 'id,later')")
    run("restore", table, "--version", 0)
    spark.sql(f"insert into {name} values (1)")
    assert spark.sql(f"describe detail {name}").first().clusteringColumns == ["id"]


def test_manifests_and_checksums_stay_true(spark, tmp_path):
    table = tmp_path / "t"
    name = f"delta.`{table}`"
    settings = "delta.compatibility.symlinkFormatManifest.enabled = true, delta.checkpointInterval = 1"
    spark.sql(f"create table {name} (id bigint, part string) using delta partitioned by (part) "
              f"tblproperties ({settings})")  # fmt: skip
    spark.sql(f"insert into {name} values (1, 'a b:c'), (2, 'gone'), (3, null)")
    merge(table, pa.table({"id": [2, 4, 5], "part": ["new/1", "a b:c", None]}), "--on", "id")

    def manifests():
        return {file: sorted(file.read_text().splitlines()) for file in table.glob("_symlink*/**/manifest")}

    ours = manifests()
    assert all(Path(line.removeprefix("file:")).exists() for lines in ours.values() for line in lines)
    assert not (table / "_delta_log/._last_checkpoint.crc").exists()
    spark.sql(f"generate symlink_format_manifest for table {name}")
    assert len(ours) == 3 and manifests() == ours
