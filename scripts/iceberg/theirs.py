"""Tables as other engines write them. Each has a unique `id` and a `note`.

As a program, it writes them to a folder, each with the rows that its writer reads.
"""

from __future__ import annotations

import datetime as dt
import decimal
import sys
import uuid
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from iceberg.catalog import serving
from iceberg.engines import NAMESPACE, PYICEBERG, Spark, Table, connect_pyiceberg

BY_SPARK: dict[str, Callable[[Spark, Table], None]] = {}
BY_PYICEBERG: dict[str, Callable[[Table], None]] = {}

# Values fall on both sides of zero and of 1970, where transforms round differently.
PLAIN = {"id": "id", "note": "concat('note ', id)", "region": "element_at(array('eu', 'us', 'a b/ü', null), int(id % 4) + 1)"}
SCALARS = {
    "n": "int(id * 7 - 50)",
    "price": "cast(id * 3.17 - 20 as decimal(9, 2))",
    "day": "date_add(date '1969-12-20', int(id * 5))",
    "ts": "timestamp_micros((id - 10) * 40000000001)",
    "wall": "cast(timestamp_micros((id - 10) * 4000000000001) as timestamp_ntz)",
    "bytes": "cast(concat('b', id % 3, id) as binary)",
    "flag": "id % 2 = 0",
    "ratio": "float(id % 3 / 4)",
    "score": "if(id = 3, double('nan'), id / 8)",
    "large": "cast(id * 1234567890123456.789 as decimal(38, 10))",
}
NESTED = {
    "place": "named_struct('city', concat('city ', id), 'zip', int(id))",
    "tags": "array(named_struct('name', 'x', 'weight', id), null)",
    "counts": "map('k', int(id))",
}
MERGE_ON_READ = {f"write.{command}.mode": "merge-on-read" for command in ("merge", "update", "delete")}


def rows(columns: dict[str, str], first: int, end: int) -> str:
    return f"select {', '.join(f'{value} as {name}' for name, value in columns.items())} from range({first}, {end})"


def insert(columns: dict[str, str], first: int, end: int) -> str:
    return f"insert into {{t}} by name {rows(columns, first, end)}"


def create(columns: dict[str, str], version: int = 2, by: str = "", properties: dict[str, str] | None = None) -> str:
    """Creates a table with the ids from 0 to 19."""
    listed = ", ".join(f"'{name}' = '{value}'" for name, value in {"format-version": version, **(properties or {})}.items())
    partitioning = f"partitioned by ({by})" if by else ""
    return f"create table {{t}} using iceberg {partitioning} tblproperties ({listed}) as {rows(columns, 0, 20)}"


def by_spark(build: Callable[[Spark, Table], None]) -> None:
    BY_SPARK[build.__name__] = build


def by_pyiceberg(build: Callable[[Table], None]) -> None:
    BY_PYICEBERG[build.__name__] = build


def by_sql(name: str, *statements: str) -> None:
    BY_SPARK[name] = lambda spark, table: spark.run(table, *statements)


CHANGES = [
    insert(PLAIN, 20, 40),
    "delete from {t} where id % 5 = 1",
    "update {t} set note = 'updated' where id % 7 = 2",
]
by_sql("version_1", create(PLAIN, 1, "region"), *CHANGES)
by_sql("copy_on_write", create(PLAIN), *CHANGES)
by_sql("position_delete_files", create(PLAIN, 2, "region", MERGE_ON_READ), *CHANGES)
by_sql("shared_position_deletes", create(PLAIN, 2, "", MERGE_ON_READ | {"write.delete.granularity": "partition"}), *CHANGES)
by_sql("deletion_vectors", create(PLAIN, 3, "region", MERGE_ON_READ), *CHANGES)
by_sql("row_lineage", create(PLAIN, 3), *CHANGES)
by_sql(
    "upgraded",
    create(PLAIN, 1, "", MERGE_ON_READ),
    "alter table {t} set tblproperties ('format-version' = '2')",
    *CHANGES[:2],
    "alter table {t} set tblproperties ('format-version' = '3')",
    "delete from {t} where id = 22",
)
by_sql("just_upgraded", create(PLAIN), "alter table {t} set tblproperties ('format-version' = '3')")
by_sql("empty", "create table {t} (id bigint, note string) using iceberg")
by_sql("spark_types", create(PLAIN | SCALARS | NESTED))
by_sql("variant", create(PLAIN | {"doc": "parse_json(concat('[', id, ', \"a\"]'))"}, 3))
by_sql("identity", create(PLAIN | SCALARS, 2, "region, n, price, day, ts, wall, bytes, flag, ratio"))
by_sql(
    "buckets",
    create(PLAIN | SCALARS, 2, ", ".join(f"bucket(3, {name})" for name in "id note n price day ts wall bytes".split())),
)
by_sql(
    "truncated",
    create(PLAIN | SCALARS, 2, "truncate(8, id), truncate(5, region), truncate(20, n), truncate(500, price), truncate(2, bytes)"),
)
by_sql("years_and_hours", create(PLAIN | SCALARS, 2, "year(day), hour(ts), year(wall)"))
by_sql("months_and_days", create(PLAIN | SCALARS, 2, "month(day), day(ts), month(wall)"))
by_sql(
    "void_transform",
    create(PLAIN, 1, "region, bucket(2, id)"),
    "alter table {t} drop partition field region",
    insert(PLAIN, 20, 40),
)
by_sql(
    "partition_evolution",
    create(PLAIN | SCALARS, 2, "", MERGE_ON_READ),
    "alter table {t} add partition field month(ts)",
    insert(PLAIN | SCALARS, 20, 30),
    "alter table {t} replace partition field month(ts) with bucket(2, id)",
    "alter table {t} add partition field region",
    insert(PLAIN | SCALARS, 30, 40),
    "delete from {t} where id % 5 = 1",
)
by_sql(
    "schema_evolution",
    create(PLAIN | {"id": "int(id)", "old": "'dropped'", "ratio": SCALARS["ratio"], "price": SCALARS["price"]} | NESTED),
    "alter table {t} alter column id type bigint, ratio type double, price type decimal(20, 2), place.zip type bigint",
    "alter table {t} drop column old",
    "alter table {t} rename column note to swap",
    "alter table {t} rename column region to note",
    "alter table {t} rename column place.city to town",
    "alter table {t} drop column tags.element.name",
    "alter table {t} add columns (old string first, place.country string, tags.element.name string)",
    insert({"id": "id", "old": "'added again'", "note": "'new'", "ratio": "0.1d"}, 20, 30),
)
by_sql(
    "identifier_fields",
    "create table {t} (id bigint not null, note string, region string) using iceberg",
    "alter table {t} set identifier fields id",
    "alter table {t} write ordered by region, id desc",
    insert(PLAIN, 0, 20),
)
by_sql(
    "unusual_properties",
    create(
        PLAIN,
        2,
        "region",
        {
            "write.metadata.compression-codec": "gzip",
            "write.metadata.metrics.default": "none",
            "write.object-storage.enabled": "true",
            "write.avro.compression-codec": "zstd",
            "write.parquet.compression-codec": "gzip",
        },
    ),
)


@by_spark
def name_mapping(spark: Spark, table: Table) -> None:
    """Its files have no field ids, and lack the partition column."""
    files = f"{spark.session.conf.get('spark.sql.warehouse.dir')}/imported-{uuid.uuid4().hex}"
    columns = PLAIN | NESTED | {"region": "if(id < 10, 'eu', 'us')"}
    spark.session.sql(rows(columns, 0, 20)).write.partitionBy("region").parquet(files)
    spark.run(table, create(columns, 2, "region") + " where false")
    spark.call(table, "add_files", f"source_table => '`parquet`.`{files}`'")
    spark.run(table, "alter table {t} rename column place to address", insert(PLAIN, 20, 30))


@by_spark
def defaults(spark: Spark, table: Table) -> None:
    spark.run(table, create(PLAIN, 3))
    literal, parse_type = spark.iceberg.expressions.Expressions.lit, spark.iceberg.types.Types.fromPrimitiveString
    change = spark.load(table).updateSchema()
    change.addColumn("status", parse_type("string"), literal("initial"))
    change.addColumn("since", parse_type("date"), literal("2020-02-29"))
    change.addRequiredColumn("level", parse_type("int"), literal(7)).commit()
    spark.load(table).updateSchema().updateColumnDefault("status", literal("written")).commit()
    spark.run(table, insert(PLAIN | {"status": "null", "since": "null", "level": "1"}, 20, 30))


@by_spark
def equality_deletes(spark: Spark, table: Table) -> None:
    """A delete reaches only older rows, and only its own partition unless it is global."""
    spark.run(table, create(PLAIN, 2, "", MERGE_ON_READ))
    spark.delete_by_equality(table, [{"id": 1}, {"id": 2}, {"id": 25}])
    spark.run(table, "alter table {t} add partition field region", insert(PLAIN, 20, 40), insert(PLAIN, 2, 3))
    spark.delete_by_equality(table, [{"id": 20}, {"id": 21}, {"id": 4}], {"region": "eu"})
    spark.delete_by_equality(table, [{"note": "note 7", "region": None}, {"note": "note 22", "region": "a b/ü"}])
    spark.run(table, "delete from {t} where id in (9, 29)")


@by_spark
def equality_deletes_on_a_dropped_column(spark: Spark, table: Table) -> None:
    spark.run(table, create(PLAIN, 3))
    spark.delete_by_equality(table, [{"region": "us"}])
    spark.run(table, insert(PLAIN, 20, 30), "alter table {t} drop column region")


@by_spark
def branches_and_tags(spark: Spark, table: Table) -> None:
    """The newest snapshots are on a branch, or were rolled back."""
    spark.run(table, create(PLAIN), "alter table {t} create tag first", "alter table {t} create branch audit", CHANGES[0])
    kept = spark.load(table).currentSnapshot().snapshotId()
    spark.run(table, "delete from {t} where id < 30", "update {t}.branch_audit set note = 'on the branch'")
    spark.call(table, "rollback_to_snapshot", f"snapshot_id => {kept}")


@by_spark
def expired_snapshots(spark: Spark, table: Table) -> None:
    spark.run(table, create(PLAIN, 2, "", MERGE_ON_READ), *CHANGES)
    spark.load(table).rewriteManifests().commit()
    spark.load(table).expireSnapshots().expireOlderThan(2**62).retainLast(1).commit()


def every_type(ids: range | list[int]) -> pa.Table:
    """Rows with a column of each type of version 2. Every eleventh has only its id."""
    moment = dt.datetime(1969, 12, 25, 1, 2, 3, 456789)
    columns: dict[str, tuple[pa.DataType, Callable[[int], object]]] = {
        "note": (pa.string(), lambda i: f"ü{i:03d} is longer than the bounds of a column"),
        "flag": (pa.bool_(), lambda i: i % 2 == 0),
        "n": (pa.int32(), lambda i: i * 7 - 50),
        "ratio": (pa.float32(), lambda i: i / 4 - 2),
        "score": (pa.float64(), lambda i: i / 8 - 1),
        "price": (pa.decimal128(9, 2), lambda i: decimal.Decimal(i * 317 - 2000) / 100),
        "total": (pa.decimal128(18, 0), lambda i: decimal.Decimal(i - 9) * 10**12),
        "large": (pa.decimal128(38, 10), lambda i: decimal.Decimal(i - 9) * 10**20),
        "day": (pa.date32(), lambda i: moment.date() + dt.timedelta(days=i * 5)),
        "ts": (pa.timestamp("us", "UTC"), lambda i: moment + dt.timedelta(hours=i * 11)),
        "wall": (pa.timestamp("us"), lambda i: moment + dt.timedelta(days=i * 11)),
        "bytes": (pa.binary(), lambda i: bytes([i * 9 % 256] + [255] * 20)),
        "clock": (pa.time64("us"), lambda i: dt.time(i % 24, 1, 2, 345678)),
        "uid": (pa.uuid(), lambda i: uuid.uuid5(uuid.NAMESPACE_OID, str(i)).bytes),
        "code": (pa.binary(3), lambda i: bytes([i * 9 % 256, 0, 1])),
        "place": (pa.struct({"city": pa.string(), "zip": pa.int32()}), lambda i: {"city": f"city {i}", "zip": i}),
        "tags": (pa.list_(pa.string()), lambda i: ["a", None][: i % 3]),
        "counts": (pa.map_(pa.string(), pa.int64()), lambda i: [("k", i)]),
    }
    values = {name: pa.array([None if i % 11 == 10 else value(i) for i in ids], kind) for name, (kind, value) in columns.items()}
    return pa.table({"id": pa.array(ids, pa.int64())} | values)


@by_pyiceberg
def pyiceberg_types(table: Table) -> None:
    made = connect_pyiceberg().create_table((NAMESPACE, table.name), every_type([]).schema)
    made.append(every_type(range(20)))
    made.append(every_type(range(20, 40)))
    made.delete("id = 5")


@by_pyiceberg
def pyiceberg_partitions(table: Table) -> None:
    made = connect_pyiceberg().create_table((NAMESPACE, table.name), every_type([]).schema.remove(14))
    with made.update_spec() as spec:
        spec.add_field("id", "bucket[3]", "id_bucket").add_field("ts", "month", "ts_month").add_identity("flag")
    made.append(every_type(range(40)).drop_columns("uid"))


@by_pyiceberg
def pyiceberg_upserts(table: Table) -> None:
    old, new = (every_type(ids).select(["id", "note", "ts"]) for ids in (range(20), range(15, 30)))
    made = connect_pyiceberg().create_table((NAMESPACE, table.name), old.schema)
    made.append(old)
    made.upsert(new.set_column(1, "note", pa.array(["upserted"] * len(new))), ["id"])


def main() -> None:
    folder, names = Path(sys.argv[1]).resolve(), sys.argv[2:] or [*BY_PYICEBERG, *BY_SPARK]
    with serving(folder / "warehouse"):
        spark = Spark(folder / "spark", folder)
        for name in names:
            if name in BY_PYICEBERG:
                BY_PYICEBERG[name](Table(name))
                found = PYICEBERG.read(Table(name))
            else:
                BY_SPARK[name](spark, Table(name, folder / name))
                found = spark.read(Table(name, folder / name))
            pq.write_table(found.sort_by("id"), folder / f"{name}.rows.parquet")
            print(f"{name}: {len(found)} rows", flush=True)


if __name__ == "__main__":
    main()
