"""Every Arrow type goes in as key and as payload, by each route, and comes out as it was."""

import datetime
import itertools
import uuid
from decimal import Decimal

import duckdb
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import arrow_stream, merge, read_delta_rs, read_ours, report, run, sorted_rows

MODES = ["rewrite", "deletion-vectors"]
TEXTS = ["", "a", "longer than twelve bytes é", "a\0"]
BYTES = [b"", b"\xff", b"longer than twelve bytes", b"\0"]
DAYS = [datetime.date(1, 1, 1), datetime.date(1969, 12, 31), datetime.date(2026, 2, 3), datetime.date(9999, 12, 31)]
LISTS = [[8, None], [], [1], [2, 3, 4]]


def integers(bits, signed):
    return [-(2 ** (bits - 1)), -1, 0, 2 ** (bits - 1) - 1] if signed else [0, 1, 2 ** (bits - 1), 2**bits - 1]


def decimals(digits, scale):
    return [Decimal(f"{n}e{-scale}") for n in (1 - 10**digits, 0, 1, 10**digits - 1)]


def ticks(unit, first=-1):
    return [n * (1000 if unit == "ns" else 1) for n in (first, 0, 1, 86399)]


# Four distinct values of each type.
KEYS = {
    **{getattr(pa, f"int{bits}")(): integers(bits, True) for bits in (8, 16, 32, 64)},
    **{getattr(pa, f"uint{bits}")(): integers(bits, False) for bits in (8, 16, 32, 64)},
    **{kind(): [float("-inf"), 0.5, 65504.0, float("nan")] for kind in (pa.float16, pa.float32, pa.float64)},
    pa.decimal32(9, 2): decimals(9, 2),
    pa.decimal64(18, 0): decimals(18, 0),
    pa.decimal128(38, 10): decimals(38, 10),
    pa.decimal256(38, 38): decimals(38, 38),
    **{kind(): TEXTS for kind in (pa.string, pa.large_string, pa.string_view)},
    **{kind(): BYTES for kind in (pa.binary, pa.large_binary, pa.binary_view)},
    pa.binary(2): [b"\0\0", b"ab", b"a\0", b"\xff\xff"],
    pa.date32(): DAYS,
    pa.date64(): DAYS,
    **{pa.timestamp(unit, zone): ticks(unit) for unit in ("s", "ms", "us", "ns") for zone in (None, "Asia/Kolkata")},
    pa.timestamp("us", "-03:00"): ticks("us"),
    **{pa.duration(unit): ticks(unit) for unit in ("s", "ms", "us", "ns")},
    **{pa.time32(unit): ticks(unit, 7) for unit in ("s", "ms")},
    **{pa.time64(unit): ticks(unit, 7) for unit in ("us", "ns")},
    pa.dictionary(pa.int8(), pa.string()): TEXTS,
    pa.dictionary(pa.uint32(), pa.int64()): integers(64, True),
    pa.run_end_encoded(pa.int16(), pa.string()): TEXTS,
    pa.run_end_encoded(pa.int64(), pa.uint8()): integers(8, False),
}
PAYLOADS = {
    **KEYS,
    pa.bool_(): [True, False, False, True],
    **{kind(pa.uint8()): LISTS for kind in (pa.list_, pa.large_list, pa.list_view, pa.large_list_view)},
    pa.list_(pa.struct({"d": pa.duration("ms")})): [[{"d": 1}], [], [None, {}], [{"d": -5}]],
    pa.map_(pa.int8(), pa.duration("s")): [[(1, 1)], [], [(2, None)], [(3, 3)]],
    pa.list_(pa.float32(), 2): [[1, 2], [3, None], [5, 6], [7, 8]],
    pa.list_(pa.list_(pa.int16())): [LISTS, [], [None], [[]]],
    pa.list_(pa.dictionary(pa.int8(), pa.string())): [TEXTS, [], [None], ["a"]],
    pa.map_(pa.large_string(), pa.uint64()): [[("a", 2**64 - 1)], [], [("b", None)], [("a", 1), ("b", 2)]],
    pa.map_(pa.int32(), pa.list_(pa.int8())): [[(1, [])], [], [(2, None)], [(3, [None])]],
    pa.struct({"a b": pa.uint16(), "t": pa.timestamp("ms"), "s": pa.struct({"l": pa.large_list(pa.int8())})}): [
        {"a b": 65535, "t": 1, "s": {"l": [1]}},
        {},
        {"s": {}},
        {"s": {"l": []}},
    ],
}
ROUTES = ["parquet", "file", "stream", "stdin"]
WAYS = list(itertools.product(MODES, ROUTES))


def column(kind, picks):
    return pa.array([None if pick is None else PAYLOADS[kind][pick] for pick in picks], kind)


def fits_parquet(kind):
    """Whether pyarrow reads the same type back from a Parquet file."""
    sink = pa.BufferOutputStream()
    try:
        pq.write_table(pa.table({"c": column(kind, [0, None])}), sink)
        return pq.read_table(pa.BufferReader(sink.getvalue())).schema.types == [kind]
    except pa.ArrowException:
        return False


def send(table, rows, route, *flags):
    if route == "stdin":
        return merge(table, rows, *flags)
    path = table.with_name("source")
    if route == "parquet":
        pq.write_table(rows, path, row_group_size=2)
    elif route == "file":
        with pa.ipc.new_file(path, rows.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
            writer.write_table(rows, max_chunksize=2)
    else:
        path.write_bytes(arrow_stream(rows))
    return report("merge", table, path, *flags)


def texts(rows):
    return sorted(map(repr, rows.to_pylist()))


@pytest.mark.parametrize(("mode", "route"), WAYS)
def test_payloads_come_back_as_they_went_in(tmp_path, mode, route):
    kinds = [kind for kind in PAYLOADS if route != "parquet" or fits_parquet(kind)]

    def rows(picks):
        columns = {f"c{i} {kind}"[:20]: column(kind, picks.values()) for i, kind in enumerate(kinds)}
        return pa.table({"id": list(picks), **columns})

    table, pool = tmp_path / "t", "256KiB" if route in ("file", "stdin") else "150MiB"
    old, new = {1: 0, 2: 1, 3: None, 4: 2, 5: 3, 6: 3, 7: 0, 8: 1}, {1: None, 2: 1, 3: 3, 9: 2}
    send(table, rows(old), route, "--on", "id", "--write-mode", mode, "--change-feed")
    result = send(table, rows(new), route, "--when-matched", "update if changed", "--mem-pool-size", pool)
    assert (result["inserted"], result["updated"]) == (1, 2)

    got, want = read_ours(table), rows(old | new)
    assert {f.name: f.type for f in got.schema} == {f.name: f.type for f in want.schema}
    assert texts(got) == texts(want)
    assert read_delta_rs(table).num_rows == want.num_rows

    feed = pa.ipc.open_stream(run("changes", table, "--from", 1, "--format", "arrow").stdout).read_all()
    changes = {"insert": {9: 2}, "update_preimage": {1: 0, 3: None}, "update_postimage": {1: None, 3: 3}}
    assert texts(feed.select([*want.column_names, "_change_type"])) == sorted(
        repr(row | {"_change_type": change}) for change, picks in changes.items() for row in rows(picks).to_pylist()
    )

    for export in ("parquet", "arrow", "csv", "jsonl"):
        run("scan", table, "-o", tmp_path / f"export.{export}")
        again = report("merge", table, tmp_path / f"export.{export}", "--when-matched", "update if changed")
        assert not again["committed"], export


@pytest.mark.parametrize(("kind", "way"), list(zip(KEYS, itertools.cycle(WAYS))), ids=str)
def test_keys_match_their_like_and_nulls_match_nothing(tmp_path, kind, way):
    mode, route = way
    table, route = tmp_path / "t", route if route != "parquet" or fits_parquet(kind) else "stream"

    def rows(picks, values):
        return pa.table({"k": column(kind, picks), "v": values})

    send(table, rows([0, 1, 3, None], [0, 1, 2, 3]), route, "--on", "k", "--write-mode", mode)
    send(table, rows([3, None, None, 2, 0], [4, 5, 6, 7, 8]), route, "--mem-pool-size", "256KiB")
    got = read_ours(table)
    assert got.schema.field("k").type == kind
    assert texts(got) == texts(rows([1, None, 3, None, None, 2, 0], [1, 3, 4, 5, 6, 7, 8]))


def union(dense, numbers, words):
    """A union whose rows take turns between two members."""
    codes = pa.array([i % 2 for i in range(len(numbers) + len(words))], pa.int8())
    if dense:
        offsets = pa.array([i // 2 for i in range(len(codes))], pa.int32())
        return pa.UnionArray.from_dense(codes, offsets, [pa.array(numbers, pa.int8()), pa.array(words, pa.string())])
    members = [[value for value in values for _ in range(2)] for values in (numbers, words)]
    return pa.UnionArray.from_sparse(codes, [pa.array(members[0], pa.int8()), pa.array(members[1], pa.string())])


@pytest.mark.parametrize(
    "keys",
    [
        union(True, [1, None], ["2", None]),
        union(False, [1, None], ["2", None]),
        pa.DictionaryArray.from_arrays([1, 2, 0, 0], pa.array([None, 1, 2])),
        pa.RunEndEncodedArray.from_arrays([1, 2, 4], pa.array([1, 2, None])),
    ],
    ids=["dense union", "sparse union", "dictionary", "runs"],
)
def test_a_null_inside_an_encoding_is_a_null_key(tmp_path, keys):
    table = tmp_path / "t"
    merge(table, pa.table({"k": [1, 2, None], "v": [0, 0, 0]}), "--on", "k")
    merge(table, pa.table({"k": keys, "v": [1, 2, 3, 4]}))
    assert sorted_rows(read_ours(table)) == sorted_rows(pa.table({"k": [1, 2, None, None, None], "v": [1, 2, 0, 3, 4]}))


@pytest.mark.parametrize(
    "values",
    [
        pa.array([(1, 2, 3)], pa.month_day_nano_interval()),
        pa.array([Decimal(1)], pa.decimal256(39, 0)),
        union(True, [1], ["a"])[:1],
        pa.array([{}], pa.struct([])),
        pa.array([1], pa.timestamp("ns")),
        pa.array([1], pa.duration("ns")),
        pa.array([2**62], pa.timestamp("s")),
        pa.array([1], pa.int64()).view(pa.date64()),
        pa.array([b"\xff"]).view(pa.string()),
    ],
    ids=lambda values: str(values.type),
)
def test_what_cannot_be_stored_is_refused_by_name(tmp_path, values):
    rows = arrow_stream(pa.table({"id": [1], "odd": values}))
    done = run("merge", tmp_path / "t", "-", "--on", "id", stdin=rows, check=False)
    assert (done.returncode, b'"odd"' in done.stderr) == (3, True), done.stderr
    run("merge", tmp_path / "t", "-", "--on", "id", "--exclude", "odd", stdin=rows)


@pytest.mark.parametrize("route", ROUTES)
def test_a_column_of_the_null_type_takes_the_type_of_the_table(tmp_path, route):
    table = tmp_path / "t"
    send(table, pa.table({"k": [1, None], "v": [1.5, 2.5], "new": pa.nulls(2)}), route, "--on", "k")
    send(table, pa.table({"k": pa.nulls(2), "v": pa.nulls(2), "new": ["a", "b"]}), route)
    want = pa.table({"k": [1, None, None, None], "v": [1.5, 2.5, None, None], "new": [None, None, "a", "b"]})
    assert texts(read_ours(table)) == texts(want)


def test_text_matches_a_uuid_key(tmp_path):
    table, key = tmp_path / "t", uuid.UUID(int=2**127 + 7)
    duckdb.sql(f"copy (select uuid '{key}' as k, 1 as v) to '{tmp_path}/s.parquet'")
    run("merge", table, tmp_path / "s.parquet", "--on", "k")
    run("merge", table, "-", stdin=f"k,v\n{key},2\n".encode())
    merge(table, pa.table({"k": [str(key).upper()], "v": [3]}))
    merge(table, pa.table({"k": pa.array([key.bytes], pa.uuid()), "v": [4]}))
    assert read_ours(table).to_pylist() == [{"k": key.bytes, "v": 4}]


@pytest.mark.parametrize("write", ["write_parquet", "write_ipc", "write_ipc_stream"])
def test_the_types_of_polars(tmp_path, write):
    frame = polars.DataFrame(
        {
            "k": polars.Series(["b", "a"], dtype=polars.Enum(["a", "b"])),
            "category": polars.Series(["x", None], dtype=polars.Categorical),
            "text": TEXTS[1:3],
            "took": polars.Series([datetime.timedelta(seconds=90), None], dtype=polars.Duration("ms")),
            "at": [datetime.time(10, 30), datetime.time(0, 0, 0, 1)],
            "vector": polars.Series([[1, 2], None], dtype=polars.Array(polars.Float32, 2)),
            "count": polars.Series([2**64 - 1, 0], dtype=polars.UInt64),
        }
    )
    getattr(frame, write)(tmp_path / "source")
    run("merge", tmp_path / "t", tmp_path / "source", "--on", "k")
    run("scan", tmp_path / "t", "-o", tmp_path / "export.parquet")
    assert polars.read_parquet(tmp_path / "export.parquet").rows() == frame.rows()
