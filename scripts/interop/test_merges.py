"""delta-rs, DuckDB and Polars read, row for row, what merges write."""

import datetime
import decimal
import functools
import random

import deltalake
import duckdb
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import MODES, merge, read_delta_rs, read_duckdb, read_old_delta_rs, read_ours, report, run, sorted_rows

START = datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC)
SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "region": pa.string(),
        "at": pa.timestamp("us", "UTC"),
        "day": pa.date32(),
        "small": pa.int16(),
        "ratio": pa.float64(),
        "price": pa.decimal128(24, 3),
        "flag": pa.bool_(),
        "note": pa.string(),
        "blob": pa.binary(),
        "tags": pa.list_(pa.string()),
        "point": pa.struct({"x": pa.float32(), "y": pa.int32()}),
        "counts": pa.map_(pa.string(), pa.int64()),
    }
)


def row(key, revision):
    draw = random.Random(key * 100 + revision)
    values = {
        "region": draw.choice(["north", "x y", "a/b=%2F", "é"]),
        "at": START + datetime.timedelta(seconds=key, microseconds=revision * 333),
        "day": START.date() + datetime.timedelta(days=key % 400),
        "small": draw.randrange(-300, 300) + 1000 * revision,
        "ratio": draw.random() + revision,
        "price": decimal.Decimal(draw.randrange(10**22)) / 1000,
        "flag": draw.random() < 0.5,
        "note": f"{revision} " + "word " * draw.randrange(20),
        "blob": draw.randbytes(draw.randrange(5)),
        "tags": [draw.choice(["a", None]) for _ in range(draw.randrange(3))],
        "point": {"x": draw.randrange(8) / 4, "y": draw.choice([None, key])},
        "counts": [(name, key) for name in "ab"[: draw.randrange(3)]],
    }
    return {"id": key} | {name: None if draw.random() < 0.05 else value for name, value in values.items()}


@functools.cache
def rows(keys, revision):
    return pa.Table.from_pylist([row(key, revision) for key in keys], SCHEMA)


def check(table, model, mode):
    want = pa.Table.from_pylist([model[key] for key in sorted(model)], SCHEMA)
    # A wrong statistic, in the log or in a copied chunk, would make a reader skip rows.
    conditions = [
        "true",
        "id between 9000 and 9002",
        "small > 1500",
        "ratio >= 2",
        "note >= '2'",
        "region = 'x y'",
        "note is null",
    ]
    by_delta_rs = [read_delta_rs(table, condition) for condition in conditions]
    # Old releases misread deletion vectors.
    by_old_delta_rs = read_old_delta_rs(table, conditions) if mode == "rewrite" else by_delta_rs
    for where, theirs, by_old in zip(conditions, by_delta_rs, by_old_delta_rs, strict=True):
        expected = want.filter(duckdb.sql(f"select {where} as keep from want").to_arrow_table()["keep"])
        for reader, got in [
            ("delta-rs", theirs),
            ("old delta-rs", by_old),
            ("DuckDB", read_duckdb(table, where)),
            ("ours", read_ours(table, "--where", where)),
        ]:
            assert got.select(SCHEMA.names).cast(SCHEMA).sort_by("id").equals(expected), (reader, where)
    by_polars = polars.scan_delta(str(table)).filter(polars.col("id") > 9000).select("id", "note").sort("id").collect()
    assert by_polars.rows() == [(key, model[key]["note"]) for key in sorted(model) if key > 9000]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("layout", [[], pytest.param(["--partition-by", "region"], marks=pytest.mark.long)])
def test_other_readers_see_the_merged_rows(tmp_path, mode, layout):
    table, source, model = tmp_path / "table", tmp_path / "source.parquet", {}

    def upsert(keys, revision):
        changes = rows(keys, revision)
        pq.write_table(changes, source, row_group_size=12_000)
        run("merge", table, source, "--on", "id", "--write-mode", mode, *layout)
        model.update({r["id"]: r for r in changes.to_pylist()})

    upsert(range(20_000), 0)
    upsert((5, 9001, 19_999, 20_000), 1)
    upsert(range(8000, 24_000, 7), 2)
    patch = rows(range(0, 3000, 2), 3).select(["id", "small", "note"])
    merge(table, patch)
    for r in patch.to_pylist():
        model[r["id"]] |= r
    gone = range(100, 12_000, 3)
    assert merge(table, pa.table({"id": list(gone)}), "--when-matched", "delete")["deleted"] == len(gone)
    for key in gone:
        del model[key]
    check(table, model, mode)


@pytest.mark.parametrize("mode", MODES)
def test_delta_rs_reads_the_same_change_feed(tmp_path, mode):
    table = tmp_path / "table"
    merge(table, rows(range(300), 0), "--on", "id", "--write-mode", mode, "--change-feed", "--partition-by", "region")
    merge(table, rows(range(250, 350), 1))
    merge(table, rows(range(400, 410), 1))
    merge(
        table, rows(range(10, 405), 1), "--when-matched", "update if changed", "--when-not-matched-by-source", "delete"
    )
    columns = [*SCHEMA.names, "_change_type", "_commit_version"]
    theirs = pa.RecordBatchReader.from_stream(deltalake.DeltaTable(str(table)).load_cdf(starting_version=0)).read_all()
    run("changes", table, "--from", 0, "-o", tmp_path / "changes.parquet")
    ours = pq.read_table(tmp_path / "changes.parquet")
    assert set(ours["_change_type"].to_pylist()) == {"insert", "delete", "update_preimage", "update_postimage"}
    assert sorted_rows(ours.select(columns)) == sorted_rows(theirs.select(columns))


def test_table_and_index_survive_a_full_vacuum_by_delta_rs(tmp_path):
    table = tmp_path / "table"

    def plain(keys, value):
        return pa.table({"id": list(keys), "v": [value] * len(keys)})

    merge(table, plain(range(300_000), 0), "--on", "id", "--write-mode", "deletion-vectors")
    run("index", "create", table)
    chosen = random.Random(1).sample(range(300_000), 40_000)
    merge(table, plain(chosen, 1))
    run("index", "update", table)  # so large a merge leaves its new file out of the index
    assert list((table / "_dv").iterdir())
    deltalake.DeltaTable(str(table)).vacuum(
        retention_hours=0, enforce_retention_duration=False, dry_run=False, full=True
    )
    run("verify", table)
    assert merge(table, plain([7, 300_000], 2))["files_scanned"] == 0
    changed = sorted({*chosen, 7, 300_000})
    for got in (read_delta_rs(table, "v > 0"), read_duckdb(table, "v > 0")):
        assert sorted(got["id"].to_pylist()) == changed


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.long) for seed in (2, 3, 4))])
def test_taking_turns_with_delta_rs(tmp_path, seed):
    table, draw = str(tmp_path / "table"), random.Random(seed)
    model, fresh = {}, iter(range(1000, 10**6))

    def plain(keys, value):
        changes = [{"id": key, "part": f"p {key % 3}", "v": value} for key in keys]
        model.update({r["id"]: r for r in changes})
        return pa.Table.from_pylist(changes)

    def some_keys():
        return draw.sample(range(300), 20)

    def their_merge(step):
        job = deltalake.DeltaTable(table).merge(
            plain(some_keys(), step), "t.id = s.id", source_alias="s", target_alias="t"
        )
        job.when_matched_update_all().when_not_matched_insert_all().execute()

    def delete(step, ours):
        doomed = [key for key in model if key % 17 == step % 17]
        if ours:
            merge(table, pa.table({"id": pa.array(doomed, pa.int64())}), "--when-matched", "delete")
        else:
            deltalake.DeltaTable(table).delete(f"id % 17 = {step % 17}")
        for key in doomed:
            del model[key]

    ours = [
        lambda step: merge(table, plain(some_keys(), step), "--use-index", "always"),
        lambda step: merge(table, plain(some_keys(), step)),
        lambda step: delete(step, ours=True),
        lambda step: run("compact", table),
    ]
    theirs = [
        their_merge,
        lambda step: deltalake.write_deltalake(table, plain([next(fresh) for _ in range(5)], step), mode="append"),
        lambda step: delete(step, ours=False),
        lambda step: deltalake.DeltaTable(table).create_checkpoint(),
        lambda step: deltalake.DeltaTable(table).optimize.compact(),
    ]
    merge(table, plain(range(200), 0), "--on", "id", *(["--partition-by", "part"] if seed % 2 else []))
    run("index", "create", table)
    for step in range(1, 31):
        draw.choice(ours if step % 2 else theirs)(step)
        expected = sorted_rows(pa.Table.from_pylist(list(model.values())))
        assert sorted_rows(read_ours(table)) == expected, step
        assert sorted_rows(read_delta_rs(table)) == expected, step
    assert not report("verify", table)["problems"]
