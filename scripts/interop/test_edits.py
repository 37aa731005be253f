"""delta-rs and DuckDB read a table after each append, update, delete and purge."""

import deltalake
import pyarrow as pa
import pytest

from support import MODES, arrow_stream, read_delta_rs, read_duckdb, read_ours, report, run, sorted_rows

SCHEMA = pa.schema({"id": pa.int64(), "day": pa.int32(), "doc": pa.string(), "email": pa.string()})


def rows(ids, revision=0):
    return [{"id": i, "day": i // 100, "doc": f"doc {i // 10}", "email": f"u{i}.{revision}@example.com"} for i in ids]


def table_of(model):
    return pa.Table.from_pylist(model, SCHEMA)


def send(command, table, model, *flags):
    return report(command, table, "-", *flags, stdin=arrow_stream(table_of(model)))


def check(table, model):
    for read in (read_ours, read_delta_rs, read_duckdb):
        assert sorted_rows(read(table).select(SCHEMA.names)) == sorted_rows(table_of(model)), read.__name__


def replay_feed(table):
    """The rows that the change feed adds up to, as delta-rs reads it."""
    feed = pa.table(deltalake.DeltaTable(table).load_cdf(starting_version=0).read_all())
    kinds = feed["_change_type"].to_pylist()
    changes = list(zip(kinds, feed.select(SCHEMA.names).to_pylist(), strict=True))
    model = [row for kind, row in changes if kind in ("insert", "update_postimage")]
    for kind, row in changes:
        if kind in ("delete", "update_preimage"):
            model.remove(row)
    return model


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("layout", [[], ["--partition-by", "day"]], ids=["flat", "partitioned"])
def test_each_edit(tmp_path, mode, layout):
    table, model = tmp_path / "t", rows(range(300))
    send("append", table, model, "--write-mode", mode, "--change-feed", *layout)
    send("append", table, rows(range(300, 500)))
    model += rows(range(300, 500))
    check(table, model)

    run("update", table, "--set", "email = upper(email), day = 4", "--where", "id in (7, 450)")
    model = [row | {"email": row["email"].upper(), "day": 4} if row["id"] in (7, 450) else row for row in model]
    check(table, model)

    send("append", table, rows(range(100, 150), 1), "--replace-where", "day = 1")
    model = [row for row in model if row["day"] != 1] + rows(range(100, 150), 1)
    check(table, model)

    send("merge", table, rows([20, 21, 900], 2), "--replace-by", "doc")
    model = [row for row in model if row["doc"] != "doc 2"] + rows([20, 21, 900], 2)
    check(table, model)

    run("delete", table, "--where", "id % 50 = 3")
    run("delete", table, "--where", "day >= 3")  # whole files, some with deletion vectors
    model = [row for row in model if row["id"] % 50 != 3 and row["day"] < 3]
    check(table, model)
    assert sorted_rows(table_of(replay_feed(table))) == sorted_rows(table_of(model))

    run("delete", table, "--all")
    check(table, [])


@pytest.mark.parametrize("mode", MODES)
def test_purge_of_a_table_that_delta_rs_shares(tmp_path, mode):
    table, secret = tmp_path / "t", "zz-secret@example.com"
    model = rows(range(200))
    victim = {"id": 1000, "day": 77, "doc": "zz-secret", "email": secret}
    deltalake.write_deltalake(
        table,
        table_of([*model, victim, victim | {"day": 0}]),
        partition_by=["day"],
        configuration={"delta.enableChangeDataFeed": "true"},
    )
    deltalake.DeltaTable(table).update({"id": "id + 1"}, predicate=f"email = '{secret}'")
    deltalake.DeltaTable(table).create_checkpoint()
    run("set", table, "--write-mode", mode)
    untouched = set(table.glob("day=1/*"))
    follower = deltalake.DeltaTable(table)

    result = report("delete", table, "--where", f"email = '{secret}'", "--purge", "--force")
    assert (result["deleted"], result["purge"]["unknown"]) == (2, [])
    check(table, model)
    assert set(table.glob("day=1/*")) == untouched
    assert not [path for path in table.rglob("*") if "day=77" in path.name]
    assert not [path for path in table.rglob("*") if path.is_file() and b"zz-secret" in path.read_bytes()]
    follower.update_incremental()
    assert follower.version() == result["version"]
    assert all(tmp_path.joinpath(uri).exists() for uri in follower.file_uris())

    deltalake.write_deltalake(table, table_of(rows([300])), mode="append")
    send("append", table, rows([301]))
    check(table, model + rows([300, 301]))
    run("verify", table)
