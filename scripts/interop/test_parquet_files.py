"""Parquet files from other writers must come through with the values that pyarrow reads."""

import datetime
import decimal
import functools
import random
import shutil
from collections.abc import Callable
from pathlib import Path

import duckdb
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import merge, public_files, read_delta_rs, read_ours, run

KEY = "never_matches"


def through_merge(file: Path, table: Path) -> pa.Table:
    run("merge", table, file, "--derive", f"{KEY}=cast(null as bigint)", "--on", KEY)
    return read_ours(table).drop_columns(KEY)


def through_init(file: Path, table: Path) -> pa.Table:
    table.mkdir()
    shutil.copyfile(file, table / "data.parquet")
    run("init", table)
    return read_ours(table)


def merged_into(file: Path, table: Path, action: str) -> pa.Table:
    """Changes the adopted file by merges that, in the end, leave its values as they were."""
    rows = through_init(file, table)
    keys = [
        field.name
        for field in rows.schema
        if not pa.types.is_nested(field.type) and rows[field.name].null_count < len(rows)
    ]
    add_key = ["--derive", f"{KEY}=cast(null as bigint)", "--on", KEY, "--new-columns", "add"]
    if action == "copy" or not keys:
        result = merge(
            table, rows[:0], *add_key, "--allow-empty-source", "--when-not-matched-by-source", f"update set {KEY} = 1"
        )
        assert result["updated"] == len(rows)
        return read_ours(table).select(rows.column_names)
    values = rows[keys[0]].drop_null()
    source, on = pa.table({keys[0]: values.slice(len(values) // 2, 1)}), ["--on", keys[0]]
    if action == "patch":
        assignments = ", ".join(f"`{name}` = target.`{name}`" for name in rows.column_names)
        assert merge(table, source, *on, "--when-matched", f"update set {assignments}")["updated"]
        return read_ours(table)
    run("set", table, "--change-feed")
    assert merge(table, source, *on, "--when-matched", "delete")["deleted"]
    run("changes", table, "--from", 2, "-o", gone := table.with_name("gone.arrow"))
    run("merge", table, gone, *add_key, "--exclude", "_change_type,_commit_version,_commit_timestamp")
    return read_ours(table).drop_columns(KEY)


def through_copy(file: Path, table: Path) -> pa.Table:
    return merged_into(file, table, "copy")


def through_patch(file: Path, table: Path) -> pa.Table:
    return merged_into(file, table, "patch")


def through_delete(file: Path, table: Path) -> pa.Table:
    return merged_into(file, table, "delete")


LONG_ROUTES = [through_init, through_copy, through_delete]
ROUTES = [through_merge, through_patch, *(pytest.param(route, marks=pytest.mark.long) for route in LONG_ROUTES)]


def with_timestamps(of: pa.DataType, timestamp: pa.DataType) -> pa.DataType:
    if pa.types.is_timestamp(of):
        return timestamp
    if pa.types.is_struct(of):
        return pa.struct([(field.name, with_timestamps(field.type, timestamp)) for field in of])
    if pa.types.is_list(of):
        return pa.list_(with_timestamps(of.value_type, timestamp))
    return of


def rows_of(table: pa.Table, like: pa.Schema) -> list[str]:
    """Sorted rows as text, so that NaN equals itself. Timestamps are numbers: Python's end with the year 9999."""
    for timestamp in (pa.timestamp("us"), pa.int64()):
        table = table.cast(pa.schema([(field.name, with_timestamps(field.type, timestamp)) for field in like]))
    return sorted(map(repr, table.to_pylist()))


def check(file: Path, got: pa.Table) -> None:
    want = pq.read_table(file, coerce_int96_timestamp_unit="us")
    if file.name == "int96_from_spark.parquet":
        # Spark's arithmetic overflowed on the last value, and pyarrow does not undo that.
        micros = [*want["a"].cast(pa.int64()).to_pylist()[:-1], 9089380393200000000]
        want = pa.table({"a": pa.array(micros, pa.timestamp("us"))})
    assert got.column_names == want.column_names
    assert rows_of(got, want.schema) == rows_of(want, want.schema)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("file", public_files("parquet/*.parquet"))
def test_public_file(file, route, tmp_path):
    check(file, route(file, tmp_path / "table"))


@functools.cache
def sample() -> pa.Table:
    draw = random.Random(1)

    def column(of: pa.DataType, make: Callable[[], object]) -> pa.Array:
        return pa.array([None if draw.random() < 0.1 else make() for _ in range(6000)], of)

    def word() -> str:
        return "".join(draw.choices("abcé", k=draw.randrange(6)))

    return pa.table(
        {
            "long": column(pa.int64(), lambda: draw.randrange(-(2**63), 2**63)),
            "small": column(pa.int16(), lambda: draw.randrange(-5, 5)),
            "double": column(pa.float64(), draw.random),
            "flag": column(pa.bool_(), lambda: draw.random() < 0.5),
            "text": column(pa.string(), word),
            "price": column(pa.decimal128(9, 2), lambda: decimal.Decimal(draw.randrange(-(10**8), 10**8)) / 100),
            "wide": column(pa.decimal128(25, 0), lambda: decimal.Decimal(draw.randrange(-(10**24), 10**24))),
            "day": column(pa.date32(), lambda: datetime.date.fromordinal(draw.randrange(700_000, 740_000))),
            "at": column(pa.timestamp("us", "UTC"), lambda: draw.randrange(-(10**15), 10**15)),
            "lists": column(pa.list_(pa.list_(pa.string())), lambda: [[word(), None], [], None][: draw.randrange(4)]),
            "point": column(pa.struct([("x", pa.float32()), ("y", pa.string())]), lambda: {"x": 1.5, "y": word()}),
        }
    )


def by_pyarrow(**options: object) -> Callable[[pa.Table, Path], None]:
    return lambda rows, path: pq.write_table(rows, path, row_group_size=2500, data_page_size=2000, **options)


def by_duckdb(options: str) -> Callable[[pa.Table, Path], object]:
    def write(rows: pa.Table, path: Path) -> object:
        return duckdb.connect().register("sample", rows).execute(f"copy sample to $1 ({options})", [str(path)])

    return write


ENCODINGS = {
    "long": "DELTA_BINARY_PACKED",
    "double": "BYTE_STREAM_SPLIT",
    "flag": "RLE",
    "text": "DELTA_LENGTH_BYTE_ARRAY",
    "wide": "DELTA_BYTE_ARRAY",
}
WRITERS = {
    "pyarrow-v1-gzip": by_pyarrow(data_page_version="1.0", compression="gzip", dictionary_pagesize_limit=1000),
    "pyarrow-v2-indexed": by_pyarrow(data_page_version="2.0", write_page_index=True, write_page_checksum=True),
    "pyarrow-encodings": by_pyarrow(use_dictionary=False, column_encoding=ENCODINGS, compression="brotli"),
    "pyarrow-bare": by_pyarrow(write_statistics=False, store_schema=False, store_decimal_as_integer=True),
    "pyarrow-int96": by_pyarrow(use_deprecated_int96_timestamps=True, use_compliant_nested_type=False),
    "duckdb-v1": by_duckdb("format parquet, parquet_version v1, compression lz4_raw"),
    "duckdb-v2": by_duckdb("format parquet, parquet_version v2, compression zstd"),
    "polars": lambda rows, path: polars.DataFrame(rows).write_parquet(path, data_page_size=2000),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("writer", WRITERS)
def test_file_of_another_writer(writer, route, tmp_path):
    file = tmp_path / "source.parquet"
    WRITERS[writer](sample(), file)
    check(file, route(file, tmp_path / "table"))
    if route in (through_copy, through_patch, through_delete):
        check(file, read_delta_rs(tmp_path / "table").select(sample().column_names))
