"""Each merge gives the same rows, counts and exit code on both engines."""

import shlex
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from engines import both, save

from support import arrow_stream, run

NAN = float("nan")
T = {"id": [1, 2, 3, 4], "v": ["a", "b", None, "d"], "n": [10, 20, 30, None]}
S = {"id": [2, 3, 4, 5], "v": ["B", None, "d", "e"], "n": [21, 30, 5, 50]}
REPEATS = {"id": [1, 9, 1, 9, 1], "v": list("pqrst"), "n": [7, None, 7, 1, 2]}
NULLS = {"id": [1, 1, None], "k": [None, "x", None], "v": list("abc")}
NEW_NULLS = {"id": [1, 1, None, 1], "k": [None, "x", None, None], "v": list("ABCD")}
NESTED = {"id": [1, 2, 3], "s": [{"a": 1, "b": "x"}, None, {"a": 3, "b": "z"}], "l": [[{"p": 1}], None, []]}
MAP = pa.map_(pa.string(), pa.int64())
ODD = [
    "it's",
    'say "x"',
    "back`tick",
    "back\\slash",
    "${x}",
    "${spark.app.name}",
    "a.b",
    "é",
    "p--q",
    "_row",
    "_metadata",
]
ODD_TEXT = "'; DROP TABLE t; -- \\' \\n \" ` ${spark.app.name} ${env:HOME} /* {0} %s \n 😀"
TYPES = {
    "flag": [True, False], "tiny": pa.array([-128, 127], pa.int8()), "unsigned": pa.array([0, 2**64 - 1], pa.uint64()),
    "single": pa.array([0.1, NAN], pa.float32()), "money": [Decimal("-1.25"), Decimal("12345678901234567890.50")],
    "day": [date(1, 1, 1), date(1582, 10, 10)],
    "at": [datetime(1500, 1, 1, tzinfo=UTC), datetime(2026, 1, 1, 0, 0, 0, 1, UTC)],
    "clock": [datetime(1969, 12, 31, 23, 59, 59, 999999), datetime(2026, 3, 29, 2, 30)], "bytes": [b"", b"\xff\x00"],
    "word": pa.array(["", "x"]).dictionary_encode(),
}  # fmt: skip
PAYLOAD = {"list": [[8, None], []], "map": pa.array([[("k", None)], None], MAP), "struct": [{"a": None}, {"a": [1.5]}]}


def case(name, flags, want, table=T, source=S, create="--on id", short=False):
    """want is the rows inserted, updated and deleted, or an exit code and words that both engines' messages have."""
    arguments = shlex.split(flags) if isinstance(flags, str) else flags
    return pytest.param(table, create, source, arguments, want, id=name, marks=[pytest.mark.short] * short)


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


M, N, B = "--when-matched", "--when-not-matched", "--when-not-matched-by-source"
ODD_LITERAL = "'" + ODD_TEXT.replace("'", "''") + "'"
CASES = [
    case("upsert", "", (1, 3, 0), short=True),
    case("csv", "", (1, 1, 0), source='ID,v,n\n1,"",\n7,007,7\n'),
    case("insert only", f"{M} ignore", (1, 0, 0)),
    case("delete", f"{M} delete {N} ignore", (0, 0, 3)),
    case("delete doubts the insert", f"{M} delete", (3, "id=5 is not in the dataset")),
    case("newer wins", f"{M} 'update if source.n > target.n'", (1, 1, 0)),
    case(
        "ordered clauses",
        f"{M} 'ignore if source.n < target.n' {M} 'delete if target.v is null' "
        f"{M} 'update set *, n = target.n + source.n' "
        f"{N} 'ignore if n < 0' {N} 'insert set id = id * 2, v = upper(v)' "
        f"{B} 'update set v = v || n' --write-mode rewrite",
        (1, 3, 1), create="--on id --write-mode deletion-vectors --change-feed", short=True,
    ),
    case("vectors", "", (1, 3, 0), create="--on id --write-mode deletion-vectors --compression zstd"),
    case("partitions", "", (1, 3, 0), create="--on id --partition-by v --compression lz4"),
    case("sync", f"{B} delete", (1, 3, 1), create="--on id --compression none"),
    case("by source spares", f"{B} 'ignore if n = 10' {B} delete", (1, 3, 0)),
    case("if changed", f"{M} 'update if changed'", (1, 2, 0)),
    case("nothing changed", f"{M} 'update if changed'", (0, 0, 0), source=T),
    case("all ignored", f"{M} ignore {N} ignore", (0, 0, 0)),
    case("empty source", "", (0, 0, 0), source="id,v,n\n"),
    case("empty source refused", f"{B} delete", (3, "--allow-empty-source"), source="id,v,n\n"),
    case("empty source allowed", f"{B} delete --allow-empty-source", (0, 0, 4), source="id,v,n\n"),
    case("dedupe fail", "", (3, "id=9 twice"), source={"id": [9, 1, 9]}, table={"id": [1]}, short=True),
    case("dedupe first", "--dedupe first", (1, 1, 0), source=REPEATS),
    case("dedupe last", "--dedupe last", (1, 1, 0), source=REPEATS),
    case("dedupe by", "--dedupe-by n", (1, 1, 0), source=REPEATS),
    case("dedupe by, first", "--dedupe-by n --dedupe first", (1, 1, 0), source=REPEATS),
    case("null keys distinct", "", (3, 1, 0), NULLS, NEW_NULLS, "--on id,k"),
    case("null keys match", "--null-keys match --dedupe last", (0, 3, 0), NULLS, NEW_NULLS, "--on id,k", short=True),
    case("null keys fail", "--null-keys fail", (3, "row 2"), NULLS, {"id": [1, 1], "k": ["x", None]}, "--on id,k"),
    case("NaN and zero", "--dedupe last", (0, 2, 0),
         {"id": [NAN, 0.0], "v": [1, 2]}, {"id": [NAN, 0.0, -NAN, -0.0], "v": [3, 4, 5, 6]}),
    case("repeated target key", "--on id", (0, 3, 0), REPEATS, {"id": [1], "v": ["x"], "n": [0]}, "--on v"),
    case("repeated target key deleted", f"--on id {M} delete", (0, 0, 2), REPEATS, {"id": [9]}, "--on v"),
    case("partial", f"{N} insert", (1, 1, 0), source={"id": [1, 8], "n": [0, 0]}),
    case("partial doubts the insert", "", (3, 'the source lacks "v"'), source={"id": [1, 8], "n": [0, 0]}),
    case("key alone", "", (0, 1, 0), source={"id": [1]}),
    case("partial struct", "", (0, 3, 0), NESTED, {"id": [1, 2, 3], "s": [{"b": "X"}, {"b": "Y"}, None]}),
    case("set a field", f"{M} 'update set s.a = 0' {N} ignore", (0, 3, 0), NESTED, NESTED),
    case("fail matched", f"{M} fail", (3, "id=2 is already in")),
    case("fail unmatched", f"{N} 'fail if n = 50'", (3, "id=5 is not in")),
    case("fail never applies", f"{M} 'fail if source.n < 0' {M} update {N} 'fail if n < 0' {N} insert", (1, 3, 0)),
    case("max delete", f"{M} delete {N} ignore --max-delete 2", (3, "would delete 3 rows")),
    case("max delete percent", f"{M} delete {N} ignore --max-delete 75%", (0, 0, 3)),
    case("max delete covered", f"{B} 'delete if n < 25' --max-delete 49%", (3, "1 of 2 rows"), short=True),
    case("target where", f"--target-where 'n >= 20' {B} delete", (2, 1, 1),
         source={"id": [1, 2, 4], "v": list("xyz"), "n": [1, 2, 3]}),
    case(
        "change log",
        "--rename Seq=n --derive 'id=coalesce(after.id, before.id)' --derive v=after.v "
        "--exclude op,before,after --dedupe-by n "
        f"""{M} "delete if source.op = 'D'" {M} 'update if source.n > target.n' {N} "insert if op != 'D'" """,
        (1, 1, 1),
        source={
            "op": list("UDIUI"), "Seq": [99, 98, 3, 97, 4], "before": [{"id": 1}, {"id": 2}, None, {"id": 1}, None],
            "after": [{"id": 1, "v": "new"}, None, {"id": 6, "v": "f"}, {"id": 1, "v": "old"}, {"id": 6, "v": "g"}],
        },
    ),
    case("new column refused", "", (3, "--new-columns add"), source={**S, "x": [1, 2, 3, 4]}),
    case("new column ignored", "--new-columns ignore", (1, 3, 0), source={**S, "x": [1, 2, 3, 4]}),
    case("new column", f"--new-columns add {M} 'update if changed'", (1, 2, 0),
         source={**S, "x": [1, None, None, 4], "y": [None] * 4}),
    case("new column unwritten", f"--new-columns add {M} delete {N} ignore", (0, 0, 3),
         source={**S, "x": [1, 2, 3, 4]}),
    case("new column, inserts only", f"--new-columns add {M} ignore", (1, 0, 0), source={**S, "x": [1, 2, 3, 4]}),
    case(
        "new fields", f"--new-columns add {M} 'update if changed'", (1, 1, 0), NESTED,
        {"id": [1, 4], "s": [{"c": 0.5, "a": 1}] * 2, "l": [[{"q": "x", "p": 2}]] * 2, "x": [[1], None]}, short=True,
    ),
    case("create", "--on id --dedupe last --partition-by v --change-feed --write-mode deletion-vectors", (2, 0, 0),
         None, REPEATS),
    case("create from nothing", "--on id", (0, 0, 0), None, "id,v\n"),
    case("create refused", "--on id --derive 'x=n * 9223372036854775807'", (3, "overflow"), None),
    case("no create", "--on id --no-create", (2, "--no-create"), None),
    case("every type as key", f"{M} 'update if changed'", (0, 1, 0), {**TYPES, **PAYLOAD},
         {**TYPES, **PAYLOAD, "map": pa.array([[("k", 1)], None], MAP)}, "--on " + ",".join(TYPES)),
    case("every type created", "--on tiny", (2, 0, 0), None, {**TYPES, **PAYLOAD, "void": [None, None]}),
    case(
        "odd names",
        [M, f"update set *, {quoted(ODD[4])} = source.{quoted(ODD[5])} || {ODD_LITERAL} "
         f"if target.{quoted(ODD[2])} != {ODD_LITERAL}", "--dedupe", "last"],
        (1, 1, 0), {name: ["a", ODD_TEXT] for name in ODD}, {name: ["a", ODD_TEXT, "c"] for name in ODD},
        "--on " + shlex.quote(",".join(map(quoted, ODD[:4]))), short=True,
    ),
    case("overflow", f"{M} 'update set n = source.n * 9223372036854775807'", (3, "overflow"), short=True),
    case("division by zero", f"{M} 'update if 1 / (source.n - target.n) > 0'", (3, "zero")),
    case("guarded division", f"{M} 'update if source.n != target.n and 1 / (source.n - target.n) > 0'", (1, 1, 0)),
    case("source cast", "", (0, 1, 0), source={"id": pa.array([1], pa.uint8()), "n": [7.0]}),
    case("source cast loses", "", (3, "7.5"), source={"id": [1], "n": [7.5]}),
    case("set cast", f"{M} 'update set n = source.n * 2 / 2, v = source.n'", (1, 3, 0)),
    case("set cast loses", f"{M} 'update set n = source.n / 2'", (3, ".5")),
    case("set decimal loses", f"{M} 'update set d = target.d * 1.1'", (3, "1.375"),
         *[{"id": [1], "d": [Decimal("1.25")]}] * 2),
    case("set float loses", f"{M} 'update set f = source.id'", (3, "16777217"),
         *[{"id": [2**24 + 1], "f": pa.array([0], pa.float32())}] * 2),
]  # fmt: skip


@pytest.mark.parametrize("table, create, source, flags, want", CASES)
def test_case(tmp_path, table, create, source, flags, want):
    if table:
        run("merge", tmp_path / "t", save(tmp_path / "first", table), *shlex.split(create))
    got = both(tmp_path / "t", save(tmp_path / "source", source), *flags)
    if len(want) == 3:
        assert got == want
    else:
        assert got[0] == want[0] and want[1] in got[1] and want[1] in got[2], got


@pytest.fixture
def table(tmp_path):
    run("merge", tmp_path / "t", save(tmp_path / "first", T), "--on", "id")
    return tmp_path / "t"


def test_txn(table, tmp_path):
    source, app = save(tmp_path / "source", S), "it's a `job`; é = 1"
    assert both(table, source, "--txn", f"{app}:7") == (1, 3, 0)
    assert both(table, source, "--txn", f"{app}:7") == (0, 0, 0)
    assert both(table, source, "--txn", f"{app}:8", M, "update if changed") == (0, 0, 0)
    assert both(table, source, "--txn", f"{app}:8") == (0, 0, 0)


def test_pipe(table):
    assert both(table, "-", stdin=arrow_stream(pa.table(S))) == (1, 3, 0)


def test_source_order_spans_files_read_in_place(table, tmp_path):
    for v, name in [("x", "2"), ("x", "10"), ("y", "1")]:
        save(
            tmp_path / "source" / f"v={v}" / name, {"id": [1, int(name) + 100, 7, 7], "n": [int(name), 0, 1, int(name)]}
        )
    arguments = [tmp_path / "source" / "v=y", tmp_path / "source" / "v=x"]
    assert b"FROM parquet." in run("explain", table, tmp_path / "source", "--engine", "spark").stdout
    assert both(table, tmp_path / "source", "--dedupe", "first") == (4, 1, 0)
    assert both(table, *arguments, "--dedupe", "last") == (0, 5, 0)


@pytest.mark.parametrize("name", ["a b%20c", "it's`${x}é#?", "[a]{b,c}*", "back\\slash", "c:d"])
def test_odd_paths(tmp_path, name):
    table, source = tmp_path / name / "t", save(tmp_path / name / "source", S)
    run("merge", table, save(tmp_path / "first", T), "--on", "id")
    assert both(table, source) == (1, 3, 0)
