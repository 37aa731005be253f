"""The bounds and partition values that we log make no reader skip a row."""

import datetime
import decimal

import deltalake
import pyarrow as pa
import pytest

from support import merge, read_delta_rs, read_duckdb, read_ours, sorted_rows

D = decimal.Decimal
MOMENTS = [
    "0001-01-01 00:00:00.000001",
    "1969-12-31 23:59:59.999500",
    "2024-05-01 12:00:00.000900",
    "9999-12-31 23:59:59.999999",
]
# Values at the edges of each type, as SQL spells them.
EDGES = {
    "bigint": (pa.int64(), int, [-(2**63) + 1, 2**53 + 1, 2**63 - 1]),
    "float": (pa.float32(), float, ["0.1", "16777216", "-3.4e38", "1e-45"]),
    "double": (pa.float64(), float, ["0.1", "-Infinity", "Infinity", "5e-324", "1e300", "NaN"]),
    "decimal(38,10)": (
        pa.decimal128(38, 10),
        D,
        ["0.0000000001", "-" + "9" * 28 + ".9999999999", "1234567890123456789.0123456789"],
    ),
    "date": (pa.date32(), datetime.date.fromisoformat, ["0001-01-01", "1582-10-10", "9999-12-31"]),
    "timestamp": (pa.timestamp("us"), datetime.datetime.fromisoformat, MOMENTS),
    "timestamptz": (pa.timestamp("us", "UTC"), datetime.datetime.fromisoformat, MOMENTS),
    "boolean": (pa.bool_(), lambda text: text == "true", ["true", "false"]),
    "varchar": (
        pa.string(),
        str,
        ["x y", "a/b=%2F+..", "..", '"\\\t', "é" * 70, "\U0010ffff" * 70, "z" * 63 + "\x7fz", "null"],
    ),
}


@pytest.mark.parametrize("partition_by", ["id", pytest.param("v", marks=pytest.mark.long)])
@pytest.mark.parametrize("sql_type", EDGES)
def test_edge_values_are_found(tmp_path, sql_type, partition_by):
    of, parse, texts = EDGES[sql_type]
    rows = pa.table(
        {"id": range(len(texts) + 1), "v": pa.array([*map(parse, texts), None], of), "w": [0] * (len(texts) + 1)}
    )
    merge(tmp_path, rows, "--on", "v", "--partition-by", partition_by)
    assert merge(tmp_path, rows, "--null-keys", "match")["updated"] == len(rows)
    for read in (read_ours, read_delta_rs, read_duckdb):
        assert sorted_rows(read(tmp_path).select(rows.column_names)) == sorted_rows(rows), read.__name__
    conditions = [f"v = cast('{text}' as {sql_type})" for text in texts] + ["v is null"]
    for key, where in enumerate(conditions):
        assert read_duckdb(tmp_path, where)["id"].to_pylist() == [key], where
        if "timestamp" in where:  # DataFusion's timestamps are nanoseconds, which do not reach these years
            zone = 'Some("UTC")' if of.tz else None
            where = f"v = arrow_cast('{texts[key]}', 'Timestamp(Microsecond, {zone})')"
        assert read_delta_rs(tmp_path, where)["id"].to_pylist() == [key], where


# delta-rs cannot itself write the longest and the negative of these as partition values.
THEIR_LAYOUTS = [(name, "id") for name in EDGES] + [
    (name, "v") for name in EDGES if name not in ("double", "decimal(38,10)", "varchar")
]


@pytest.mark.long
@pytest.mark.parametrize(("sql_type", "partition_by"), THEIR_LAYOUTS)
def test_edge_keys_are_found_in_a_table_of_delta_rs(tmp_path, sql_type, partition_by):
    of, parse, texts = EDGES[sql_type]
    rows = pa.table({"id": range(len(texts)), "v": pa.array(map(parse, texts), of), "w": [0] * len(texts)})
    deltalake.write_deltalake(tmp_path, rows, partition_by=partition_by)
    for key in range(len(rows)):
        assert merge(tmp_path, rows.slice(key, 1), "--on", "v")["updated"] == 1, texts[key]
