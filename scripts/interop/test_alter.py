"""delta-rs and DuckDB read a table after each alter, widening and Z-order."""

import datetime

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import MODES, merge, read_delta_rs, read_duckdb, read_ours, report, run, sorted_rows


def start(table, *flags):
    model = [{"id": i, "day": i % 3, "n": i, "at": {"city": f"c{i}", "zip": i}} for i in range(300)]
    at = pa.struct({"city": pa.string(), "zip": pa.int32()})
    schema = pa.schema({"id": pa.int64(), "day": pa.int32(), "n": pa.int32(), "at": at})
    merge(table, pa.Table.from_pylist(model, schema), "--on", "id", *flags)
    run("delete", table, "--where", "id = 0")
    return model[1:]


def check(table, model, readers=(read_ours, read_delta_rs, read_duckdb)):
    for read in readers:
        assert sorted(read(table).to_pylist(), key=lambda row: row["id"]) == model, read.__name__


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("way", ["rewrite", "feature"])
def test_each_change(tmp_path, mode, way):
    table = tmp_path / "t"
    model = start(table, "--write-mode", mode, "--partition-by", "day")
    run("alter", table, "--add", "note=string", "--check", "positive=n > 0", "--not-null", "n", "--comment", "n=Count")
    model = [row | {"note": None} for row in model]
    check(table, model)

    flags = ["--rewrite"] if way == "rewrite" else []
    if way == "feature":
        run("set", table, "--enable", "columnMapping")
        check(table, model)
    run("alter", table, "--rename", "n=total", "--rename", "day=d", "--rename", "at.zip=code", "--drop", "at.city", *flags)
    model = [{"id": r["id"], "d": r["day"], "total": r["n"], "at": {"code": r["n"]}, "note": None} for r in model]
    check(table, model)

    run("alter", table, "--type", "total=int64", "--type", "at.code=string", "--rewrite")
    model = [row | {"at": {"code": str(row["total"])}} for row in model]
    check(table, model)
    run("alter", table, "--partition-by", "", "--rewrite")
    check(table, model)
    run("compact", table, "--zorder-by", "d,total")
    run("alter", table, "--default", "note='none'")
    check(table, model)
    run("verify", table)


def test_delta_rs_enforces_our_constraint(tmp_path):
    table = tmp_path / "t"
    start(table)
    run("alter", table, "--check", "positive=n > 0")
    run("alter", table, "--rename", "n=total", "--rewrite")
    row = read_ours(table).slice(0, 1)
    deltalake.write_deltalake(table, row, mode="append")
    with pytest.raises(deltalake.exceptions.DeltaError, match="(?i)invalid data|violat"):
        deltalake.write_deltalake(table, row.set_column(2, "total", pa.array([0], pa.int32())), mode="append")


def test_a_renamed_field_keeps_its_meaning(tmp_path):
    table, noon = tmp_path / "t", datetime.time(12, 30)
    merge(table, pa.table({"id": [1], "slot": [{"start": noon, "end": noon}]}), "--on", "id")
    run("alter", table, "--rename", "slot.start=opens", "--type", "slot.end=string", "--rewrite")
    assert run("scan", table, "--format", "jsonl").stdout == b'{"id":1,"slot":{"opens":"12:30:00","end":"12:30:00"}}\n'


def test_widening_in_place(tmp_path):
    table = tmp_path / "t"
    model = start(table)
    run("set", table, "--enable", "typeWidening")
    assert report("alter", table, "--type", "at.zip=int64")["files_removed"] == 0
    merge(table, pa.table({"id": [299], "n": [1 << 40]}), "--widen")
    model[-1]["n"] = 1 << 40
    check(table, model, (read_ours, read_duckdb))  # delta-rs lacks the feature


def test_a_rewrite_copies_the_other_columns(tmp_path):
    """The table's codec changes first, so a column that was encoded again would show it."""
    table = tmp_path / "t"
    start(table, "--compression", "gzip")
    run("set", table, "--compression", "zstd")
    run("alter", table, "--rename", "day=d", "--type", "n=int64", "--rewrite")
    [path] = deltalake.DeltaTable(table).file_uris()
    group = pq.read_metadata(path).row_group(0)
    codecs = {group.column(i).path_in_schema: group.column(i).compression for i in range(group.num_columns)}
    assert codecs == {"id": "GZIP", "d": "GZIP", "n": "ZSTD", "at.city": "GZIP", "at.zip": "GZIP"}


def test_zorder_prunes_by_each_column(tmp_path):
    table = tmp_path / "t"
    ids = range(256 * 256)
    rows = pa.table({"id": ids, "x": [i % 256 for i in ids], "y": [f"{i // 256:03}" for i in ids]})
    merge(table, rows, "--on", "id", "--target-file-size", "8KiB")
    run("compact", table, "--zorder-by", "x,y", "--mem-pool-size", "1MiB")
    assert sorted_rows(read_delta_rs(table)) == sorted_rows(rows)
    files = pa.table(deltalake.DeltaTable(table).get_add_actions(flatten=True)).to_pylist()
    assert len(files) >= 16
    for column, value in (("x", 40), ("y", "040")):
        assert sum(file[f"min.{column}"] <= value <= file[f"max.{column}"] for file in files) < len(files) / 2
