"""Tables that use the protocol's features keep their promises through our merges."""

import datetime
import decimal
import json
import time

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import MODES, arrow_stream, merge, read_delta_rs, read_duckdb, read_ours, report, run

D = decimal.Decimal
each_mode = pytest.mark.parametrize("mode", MODES)


def field(name, of="long", nullable=True, **metadata):
    return {"name": name, "type": of, "nullable": nullable, "metadata": metadata}


def struct(*fields):
    return {"type": "struct", "fields": list(fields)}


def create(table, fields, files=(), readers=(), writers=(), properties=None, partition_by=(), also=()):
    """Writes version 0 by hand, for features that delta-rs cannot write. A file is its rows and its statistics."""
    (table / "_delta_log").mkdir(parents=True)
    protocol = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": [*readers, *writers]}
    if readers:
        protocol |= {"minReaderVersion": 3, "readerFeatures": list(readers)}
    metadata = {
        "id": "0b1c7a52-6f0e-4d55-9d0a-1f2e3d4c5b6a",
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps(struct(*fields)),
        "partitionColumns": list(partition_by),
        "configuration": properties or {},
    }
    actions = [*also, {"protocol": protocol}, {"metaData": metadata}]
    for number, (rows, stats) in enumerate(files):
        pq.write_table(rows, file := table / f"{number}.parquet", row_group_size=40)
        add = {
            "path": file.name,
            "partitionValues": {},
            "size": file.stat().st_size,
            "modificationTime": 0,
            "dataChange": True,
        }
        actions.append({"add": add | {"stats": json.dumps({"numRecords": len(rows)} | stats)}})
    (table / "_delta_log" / f"{0:020}.json").write_text("".join(json.dumps(action) + "\n" for action in actions))


def actions_of(table, version):
    return [json.loads(line) for line in (table / "_delta_log" / f"{version:020}.json").read_text().splitlines()]


def by_id(rows):
    found = {row.pop("id"): row for row in rows.to_pylist()}
    assert len(found) == len(rows)
    return found


def refused(table, rows, *flags, code, says):
    before = sorted(file for file in table.rglob("*") if file.is_file())
    done = run("merge", table, "-", "--on", "id", *flags, stdin=arrow_stream(pa.table(rows)), check=False)
    assert (done.returncode, says in done.stderr.decode()) == (code, True), done.stderr
    assert sorted(file for file in table.rglob("*") if file.is_file()) == before


@each_mode
def test_constraints_of_delta_rs(tmp_path, mode):
    schema = pa.schema(
        [
            pa.field("id", pa.int64(), False),
            pa.field("low", pa.int64(), False),
            ("high", pa.int64()),
            ("tag", pa.string()),
        ]
    )
    deltalake.write_deltalake(tmp_path, pa.table([list(range(9)), [1] * 9, [5] * 9, ["a"] * 9], schema=schema))
    for constraint in [{"ordered": "low < high"}, {"known": "tag in ('a', 'b') or tag like 'x%'"}]:
        deltalake.DeltaTable(tmp_path).alter.add_constraint(constraint)
    run("set", tmp_path, "--on", "id", "--write-mode", mode)
    refused(tmp_path, {"id": [1], "low": [5]}, code=3, says="ordered")
    refused(tmp_path, {"id": [1], "high": pa.nulls(1)}, code=3, says="ordered")
    refused(tmp_path, {"id": [1], "low": pa.nulls(1)}, code=3, says="NOT NULL")
    refused(tmp_path, {"id": [1], "low": [1], "high": [2], "tag": ["c"]}, code=3, says="known")
    refused(tmp_path, {"id": [20], "low": [1], "high": [2], "tag": ["c"]}, code=3, says="known")
    refused(tmp_path, {"id": [20], "high": [2], "tag": ["a"]}, "--when-not-matched", "insert", code=3, says="NOT NULL")
    refused(tmp_path, {"id": [1]}, "--when-not-matched-by-source", "update set high = 0", code=3, says="ordered")
    merge(tmp_path, pa.table({"id": [1], "low": [4], "tag": ["xy"]}))
    assert by_id(read_delta_rs(tmp_path))[1] == {"low": 4, "high": 5, "tag": "xy"}


@each_mode
def test_generated_partition_follows_its_input(tmp_path, mode):
    def generated(name, of, formula):
        return field(name, of, **{"delta.generationExpression": formula})

    fields = [field("id"), field("at", "timestamp"), field("n"), generated("day", "date", "CAST(at AS DATE)")]
    fields += [generated("year", "integer", "YEAR(at)"), generated("total", "long", "`id` + n * 2")]
    create(tmp_path, fields, writers=["generatedColumns"], partition_by=["day"])
    run("set", tmp_path, "--on", "id", "--write-mode", mode)
    old, new = (datetime.datetime(year, 12, 31, 23, tzinfo=datetime.UTC) for year in (1969, 2030))
    merge(tmp_path, pa.table({"id": range(9), "at": [old] * 9, "n": [1] * 9}))
    merge(tmp_path, pa.table({"id": [1], "at": [new]}))
    merge(tmp_path, pa.table({"id": [2]}), "--when-matched", "update set n = n + 9")
    refused(tmp_path, {"id": [3], "total": [0]}, code=3, says="total")
    rows = by_id(read_delta_rs(tmp_path))
    assert rows[1] == {"at": new, "n": 1, "day": new.date(), "year": 2030, "total": 3}
    assert rows[2] == {"at": old, "n": 10, "day": old.date(), "year": 1969, "total": 22}


def test_defaults_fill_only_what_an_insert_leaves_out(tmp_path):
    fields = [
        field("id"),
        field("state", "string", CURRENT_DEFAULT="'new'"),
        field("price", "decimal(5,2)", CURRENT_DEFAULT="1.5"),
    ]
    create(
        tmp_path,
        [*fields, field("seen", "timestamp", CURRENT_DEFAULT="current_timestamp()")],
        writers=["allowColumnDefaults"],
    )
    merge(tmp_path, pa.table({"id": [1]}), "--on", "id", "--when-not-matched", "insert")
    merge(tmp_path, pa.table({"id": [2], "state": pa.nulls(1)}), "--on", "id", "--when-not-matched", "insert")
    merge(tmp_path, pa.table({"id": [3], "state": ["x"]}), "--on", "id", "--when-not-matched", "insert set id = id")
    rows = by_id(read_ours(tmp_path))
    assert all(abs(row.pop("seen").timestamp() - time.time()) < 3600 for row in rows.values())
    assert rows == {key: {"state": state, "price": D("1.50")} for key, state in [(1, "new"), (2, None), (3, "new")]}


def test_invariant_inside_a_struct(tmp_path):
    inner = field("x", **{"delta.invariants": json.dumps({"expression": {"expression": "s.x > 3"}})})
    create(tmp_path, [field("id"), field("s", struct(inner, field("y")))], writers=["invariants"])
    merge(tmp_path, pa.table({"id": [1], "s": [{"x": 4, "y": 0}]}), "--on", "id")
    merge(tmp_path, pa.table({"id": [1], "s": [{"y": 1}]}), "--on", "id")
    refused(tmp_path, {"id": [1], "s": [{"x": 3}]}, code=3, says="s.x > 3")
    assert by_id(read_ours(tmp_path)) == {1: {"s": {"x": 4, "y": 1}}}


def test_append_only(tmp_path):
    deltalake.write_deltalake(tmp_path, pa.table({"id": [1], "v": [1]}), configuration={"delta.appendOnly": "true"})
    refused(tmp_path, {"id": [1], "v": [2]}, code=3, says="append-only")
    refused(tmp_path, {"id": [1]}, "--when-matched", "delete", code=3, says="append-only")
    merge(tmp_path, pa.table({"id": [1, 2], "v": [2, 2]}), "--on", "id", "--when-matched", "ignore")
    run("compact", tmp_path)
    assert run("restore", tmp_path, "--version", 0, check=False).returncode == 3
    assert by_id(read_delta_rs(tmp_path)) == {1: {"v": 1}, 2: {"v": 2}}


@pytest.mark.parametrize(
    ("feature", "metadata", "properties"),
    [
        ("collations", {}, {}),
        ("somethingNew", {}, {}),
        ("icebergCompatV2", {}, {"delta.enableIcebergCompatV2": "true"}),
        (
            "identityColumns",
            {"delta.identity.start": 1, "delta.identity.step": 0, "delta.identity.allowExplicitInsert": False},
            {},
        ),
        ("checkConstraints", {}, {"delta.constraints.odd": "soundex(id) = 'x'"}),
        ("generatedColumns", {"delta.generationExpression": "xxhash64(1)"}, {}),
    ],
)
def test_writer_feature_that_we_lack_stops_merges_only(tmp_path, feature, metadata, properties):
    create(tmp_path, [field("id", **metadata)], [(pa.table({"id": [1]}), {})], writers=[feature], properties=properties)
    refused(tmp_path, {"id": [2]}, code=6, says=feature)
    assert read_ours(tmp_path)["id"].to_pylist() == [1]
    assert report("info", tmp_path)["rows"] == 1


@each_mode
@pytest.mark.parametrize("mapping", ["name", "id"])
def test_column_mapping_after_a_drop_and_a_rename(tmp_path, mapping, mode):
    def mapped(name, number, of="long"):
        return field(name, of, **{"delta.columnMapping.id": number, "delta.columnMapping.physicalName": stored[number]})

    def physical(number, of):
        return pa.field(stored[number], of, metadata={"PARQUET:field_id": str(number)})

    # The first "v" was dropped and another added; "a" and "b" swapped their names.
    stored = {1: "id", 2: "v", 3: "a", 4: "b", 5: "s", 6: "x", 7: "col-7"}
    schema = pa.schema(
        [*(physical(n, pa.int64()) for n in range(1, 5)), physical(5, pa.struct([physical(6, pa.int64())]))]
    )
    rows = pa.table([list(range(100)), [-1] * 100, [3] * 100, [4] * 100, [{"x": 6}] * 100], schema=schema)
    fields = [mapped("id", 1), mapped("b", 3), mapped("a", 4), mapped("s", 5, struct(mapped("x y", 6))), mapped("v", 7)]
    properties = {"delta.columnMapping.mode": mapping, "delta.columnMapping.maxColumnId": "9"}
    stats = {"minValues": {"v": -1, "a": 3, "b": 4}, "maxValues": {"v": -1, "a": 3, "b": 4}, "nullCount": {"v": 0}}
    create(tmp_path, fields, [(rows, stats)], readers=["columnMapping"], properties=properties)
    assert len(read_ours(tmp_path, "--where", "a = 4 and v is null")) == 100
    run("set", tmp_path, "--on", "id", "--write-mode", mode, "--change-feed")
    merge(tmp_path, pa.table({"id": [50], "a": [40], "v": [7]}))
    source = pa.table({"id": [1], "s": [{"new": "n"}], "list": [[{"deep": 1}]]})
    version = merge(tmp_path, source, "--new-columns", "add")["version"]
    want = {key: {"b": 3, "a": 4, "s": {"x y": 6, "new": None}, "v": None, "list": None} for key in range(100)}
    want[50] |= {"a": 40, "v": 7}
    want[1] |= {"s": {"x y": 6, "new": "n"}, "list": [{"deep": 1}]}
    for read in [read_ours, read_duckdb, read_delta_rs][: 3 if mapping == "name" else 2]:
        assert by_id(read(tmp_path)) == want, read.__name__
        assert list(by_id(read(tmp_path, *["--where"] * (read is read_ours), "a = 40"))) == [50], read.__name__
    (metadata,) = (action["metaData"] for action in actions_of(tmp_path, version) if "metaData" in action)
    assert metadata["configuration"]["delta.columnMapping.maxColumnId"] == "12"
    assert run("changes", tmp_path, "--from", 2, "--format", "jsonl").stdout.count(b'"a":40') == 1


@each_mode
def test_type_widening(tmp_path, mode):
    day = datetime.date(2020, 2, 29)
    widened = {  # the old type, the new type, an old value, the same widened, and a value that only the new type holds
        "id": (pa.int32(), "integer", "long", None, None, None),
        "small": (pa.int8(), "byte", "integer", -7, -7, 70_000),
        "real": (pa.float32(), "float", "double", 0.1, 0.10000000149011612, 0.1),
        "whole": (pa.int32(), "integer", "double", 3, 3.0, 2.5),
        "price": (pa.decimal128(5, 2), "decimal(5,2)", "decimal(7,4)", D("1.25"), D("1.25"), D("1.2501")),
        "count": (pa.int64(), "long", "decimal(22,2)", 12, D(12), D("0.12")),
        "day": (
            pa.date32(),
            "date",
            "timestamp_ntz",
            day,
            datetime.datetime(2020, 2, 29),
            datetime.datetime(2020, 2, 29, 1),
        ),
    }
    fields = [
        field(name, w[2], **{"delta.typeChanges": [{"fromType": w[1], "toType": w[2]}]}) for name, w in widened.items()
    ]
    rows = pa.table({name: pa.array(range(100) if name == "id" else [w[3]] * 100, w[0]) for name, w in widened.items()})
    bounds = {"small": -7, "real": 0.1, "whole": 3, "price": 1.25, "count": 12, "day": "2020-02-29"}
    create(
        tmp_path, fields, [(rows, {"minValues": bounds, "maxValues": bounds})], readers=["typeWidening", "timestampNtz"]
    )
    old, new = ({name: w[at] for name, w in widened.items() if name != "id"} for at in (4, 5))
    assert (
        len(
            read_ours(tmp_path, "--where", "real > 0.1 and price = 1.25 and count = 12 and day = '2020-02-29 00:00:00'")
        )
        == 100
    )
    run("set", tmp_path, "--on", "id", "--write-mode", mode)
    merge(tmp_path, pa.Table.from_pylist([{"id": 50} | new, {"id": 2**40} | new]))
    for read in (read_ours, read_duckdb):
        assert by_id(read(tmp_path)) == dict.fromkeys(range(100), old) | {50: new, 2**40: new}, read.__name__
    for name in old:
        assert (
            merge(tmp_path, pa.table({name: [old[name]]}), "--on", name, "--when-matched", "update")["updated"] == 99
        ), name


def test_in_commit_timestamps_rise_and_drive_time_travel(tmp_path):
    future = int(time.time() + 86_400) * 1000
    properties = {"delta.enableInCommitTimestamps": "true", "delta.checkpointInterval": "2"}
    create(
        tmp_path,
        [field("id")],
        writers=["inCommitTimestamp"],
        properties=properties,
        also=[{"commitInfo": {"inCommitTimestamp": future}}],
    )
    for key in range(3):
        merge(tmp_path, pa.table({"id": [key]}), "--on", "id")
    run("restore", tmp_path, "--version", 1)
    run("set", tmp_path, "--on", "id")
    assert [
        actions_of(tmp_path, version)[0]["commitInfo"]["inCommitTimestamp"] - future for version in range(6)
    ] == list(range(6))
    at = datetime.datetime.fromtimestamp(future // 1000, datetime.UTC) + datetime.timedelta(milliseconds=2)
    assert sorted(read_ours(tmp_path, "--at", at.isoformat())["id"].to_pylist()) == [0, 1]


@pytest.mark.parametrize("v2", [False, True])
def test_checkpoint_keeps_domains_and_statistics(tmp_path, v2):
    domains = {"delta.clustering": '{"clusteringColumns":[["v"]]}', "theirs": "kept"}
    properties = {
        "delta.checkpointInterval": "2",
        "delta.dataSkippingNumIndexedCols": "1",
        "delta.checkpoint.writeStatsAsStruct": "true",
    }
    create(
        tmp_path,
        [field("id"), field("other"), field("v")],
        readers=["v2Checkpoint"] * v2,
        writers=["clustering", "domainMetadata"],
        properties=properties | ({"delta.checkpointPolicy": "v2"} if v2 else {}),
        also=[
            {"domainMetadata": {"domain": name, "configuration": text, "removed": False}}
            for name, text in domains.items()
        ],
    )
    for step in range(4):
        merge(
            tmp_path,
            pa.table({"id": [0, step + 1], "other": [0, 0], "v": [step] * 2}),
            "--on",
            "id",
            "--txn",
            f"job:{step}",
        )
    for version in range(4):
        for file in tmp_path.glob(f"_delta_log/{version:020}.*"):
            file.unlink()
    checkpoint = pq.read_table(tmp_path / "_delta_log" / f"{4:020}.checkpoint.parquet")
    assert {d["domain"]: d["configuration"] for d in checkpoint["domainMetadata"].drop_null().to_pylist()} == domains
    assert {tuple(add["stats_parsed"]["maxValues"]) for add in checkpoint["add"].drop_null().to_pylist()} == {
        ("id", "v")
    }
    if v2:
        assert [marker["version"] for marker in checkpoint["checkpointMetadata"].drop_null().to_pylist()] == [4]
    assert deltalake.DeltaTable(tmp_path).transaction_version("job") == 3
    for read in (read_delta_rs, read_duckdb):
        assert sorted(read(tmp_path, "v = 3")["id"].to_pylist()) == [0, 4], read.__name__
