"""Plain Parquet directories become datasets, and datasets become plain Parquet or sources again."""

import datetime

import deltalake
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from support import MODES, merge, read_delta_rs, read_duckdb, read_ours, report, run, sorted_rows

ODD = ["x y", "a/b", "50%", "%2F", "é", "..", "a+b", "a=b", None]


@pytest.mark.parametrize("mode", MODES)
def test_hive_directory_of_pyarrow(tmp_path, mode):
    table, keys = tmp_path / "table", range(8 * len(ODD))
    rows = pa.table({"id": keys, "v": [0] * len(keys), "p": ODD * 8, "day": [datetime.date(2024, 2, 29)] * len(keys)})
    ds.write_dataset(rows, table, format="parquet", partitioning=["p", "day"], partitioning_flavor="hive")
    (table / "_SUCCESS").touch()
    run("init", table, "--on", "id,p")
    run("set", table, "--write-mode", mode)
    for _ in range(2):
        changes = rows[: len(ODD)].set_column(1, "v", [[1] * len(ODD)])
        assert merge(table, changes, "--null-keys", "match")["updated"] == len(ODD)
    want = sorted_rows(pa.concat_tables([changes, rows[len(ODD) :]]))
    for read in (read_ours, read_delta_rs, read_duckdb):
        assert sorted_rows(read(table)) == want, read.__name__
    assert list(tmp_path.iterdir()) == [table]

    run("scan", table, "-o", f"{tmp_path}/export/", "--format", "parquet")
    assert sorted_rows(pq.read_table(tmp_path / "export")) == want
    run("scan", table, "--version", 0, "-o", f"{tmp_path}/first/", "--format", "parquet")
    assert sorted_rows(pq.read_table(tmp_path / "first")) == sorted_rows(rows)
    run("merge", tmp_path / "copy", table, "--on", "id")
    assert sorted_rows(read_delta_rs(tmp_path / "copy")) == want


def test_delta_rs_replaces_adopted_files_with_odd_names(tmp_path):
    names = [f"a{mark}b.parquet" for mark in "+(),@&$!';~*%#?[é"] + ["folder/10:30.parquet"]
    (tmp_path / "folder").mkdir()
    for number, name in enumerate(names):
        pq.write_table(pa.table({"id": [2 * number, 2 * number + 1]}), tmp_path / name)
    assert b"delta-rs" not in run("init", tmp_path, "--on", "id").stderr
    assert len(read_duckdb(tmp_path)) == 2 * len(names)
    deltalake.DeltaTable(str(tmp_path)).delete("id % 2 = 1")
    for read in (read_ours, read_delta_rs):
        assert sorted(read(tmp_path)["id"].to_pylist()) == list(range(0, 2 * len(names), 2)), read.__name__


def test_files_that_differ(tmp_path):
    narrow = {
        "id": pa.array([1, 2], pa.int32()),
        "later": pa.nulls(2),
        "s": [{"x": 1}] * 2,
        "at": pa.array([1, 2], pa.timestamp("ms")),
    }
    pq.write_table(pa.table(narrow), tmp_path / "a.parquet")
    pq.write_table(pa.table({"s": [{"y": "q"}], "later": ["t"], "id": [2**40]}), tmp_path / "b c.parquet")
    run("init", tmp_path, "--on", "id")
    merge(tmp_path, pa.table({"id": [1], "later": ["u"]}))
    epoch, millisecond = datetime.datetime(1970, 1, 1), datetime.timedelta(milliseconds=1)
    for read in (read_ours, read_delta_rs, read_duckdb):
        assert sorted(read(tmp_path).to_pylist(), key=lambda row: row["id"]) == [
            {"id": 1, "later": "u", "s": {"x": 1, "y": None}, "at": epoch + millisecond},
            {"id": 2, "later": None, "s": {"x": 1, "y": None}, "at": epoch + 2 * millisecond},
            {"id": 2**40, "later": "t", "s": {"x": None, "y": "q"}, "at": None},
        ], read.__name__


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_durations_are_adopted_only_in_the_unit_of_a_dataset(tmp_path, unit):
    rows = pa.table({"laps": pa.array([[5000]], pa.list_(pa.duration(unit)))})
    pq.write_table(rows, tmp_path / "a.parquet")
    result = report("init", tmp_path, check=False)
    if unit == "us":
        assert read_ours(tmp_path).to_pylist() == rows.to_pylist()
    else:
        assert 'a.parquet cannot be adopted: column "laps"' in result["error"]["message"]
