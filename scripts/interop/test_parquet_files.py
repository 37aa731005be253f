"""Parquet files from other writers must come through with the values that pyarrow reads."""

import datetime
import decimal
import os
import random
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import duckdb
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

PUBLIC = Path(__file__).resolve().parents[3] / "shared" / "public" / "parquet"
NO_FILES = pytest.param(None, marks=pytest.mark.skip(reason=f"{PUBLIC} is absent"))
KEY = "never_matches"


def run(*args: object) -> bytes:
    done = subprocess.run([os.environ["MERGEINSERT"], *map(str, args)], capture_output=True, check=False, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def scanned(table: Path) -> pa.Table:
    return pa.ipc.open_stream(run("scan", table, "--format", "arrow").removeprefix(b"ARROW1\0\0")).read_all()


def through_merge(file: Path, table: Path) -> pa.Table:
    run("merge", table, file, "--derive", f"{KEY}=cast(null as bigint)", "--on", KEY)
    return scanned(table).drop_columns(KEY)


def through_init(file: Path, table: Path) -> pa.Table:
    table.mkdir()
    shutil.copyfile(file, table / "data.parquet")
    run("init", table)
    return scanned(table)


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


@pytest.mark.parametrize("route", [through_merge, through_init])
@pytest.mark.parametrize("file", sorted(PUBLIC.glob("*.parquet")) or [NO_FILES], ids=lambda file: file and file.stem)
def test_public_file(file, route, tmp_path):
    check(file, route(file, tmp_path / "table"))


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


@pytest.mark.parametrize("route", [through_merge, through_init])
@pytest.mark.parametrize("writer", WRITERS)
def test_file_of_another_writer(writer, route, tmp_path):
    file = tmp_path / "source.parquet"
    WRITERS[writer](sample(), file)
    check(file, route(file, tmp_path / "table"))
