"""The Delta project's test tables take merges, and delta-rs reads the result."""

import tarfile

import pyarrow as pa
import pytest

from support import MODES, merge, public_files, read_delta_rs, read_ours, report, run, sorted_rows


def choose_key(rows):
    """The primitive column with the most distinct values."""
    primitive = [
        field.name for field in rows.schema if not pa.types.is_nested(field.type) and not pa.types.is_null(field.type)
    ]
    return max(primitive, key=lambda name: len(rows[name].drop_null().unique()))


def leave_only_our_checkpoint(table, no_rows):
    log = table / "_delta_log"
    while not (checkpoint := log / f"{no_rows():020}.checkpoint.parquet").exists():
        pass
    for file in log.glob("0*"):
        if file.name[:20] < checkpoint.name[:20]:
            file.unlink()


@pytest.mark.parametrize("mode", [MODES[0], pytest.param(MODES[1], marks=pytest.mark.long)])
@pytest.mark.parametrize("archive", public_files("delta/*.tar.gz"))
def test_table_takes_a_merge(archive, mode, tmp_path):
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path, filter="data")
    table = tmp_path / "table"
    before = read_ours(table)
    key, model = choose_key(before), before.to_pylist()

    def check():
        for read in read_ours, read_delta_rs:
            assert sorted_rows(read(table)) == sorted_rows(pa.Table.from_pylist(model, schema)), read.__name__

    run("set", table, "--on", key, "--write-mode", mode)
    first, *others = before[key].drop_null().unique().to_pylist()
    updated, inserted = model[-1] | {key: first}, model[0] | {key: None}
    deleted = [model[0] | {key: value} for value in others[:1]]
    schema = before.schema.set(at := before.schema.get_field_index(key), before.field(at).with_nullable(True))
    source = pa.Table.from_pylist([updated, inserted, *deleted], schema).append_column(
        "op", [["U", "I", "D"][: 2 + len(deleted)]]
    )
    clauses = [
        "--when-matched",
        "delete if source.op = 'D'",
        "--when-matched",
        "update",
        "--when-not-matched",
        "insert",
    ]
    result = merge(table, source, "--exclude", "op", *clauses)
    keys = [row[key] for row in model]
    assert [result[count] for count in ("updated", "inserted", "deleted")] == [
        keys.count(first),
        1,
        sum(map(keys.count, others[:1])),
    ]
    model = [updated if row[key] == first else row for row in model if row[key] not in others[:1]] + [inserted]
    check()

    # A new column for the last key leaves the other columns of its file to be copied.
    last = others[-1] if len(others) > 1 else first
    patch = pa.table({key: pa.array([last], before.field(key).type), "note": ["new"]})
    merge(table, patch, "--new-columns", "add")
    schema = schema.append(patch.field("note"))
    model = [row | {"note": "new" if row[key] == last else None} for row in model]
    ticks = iter(range(200))
    leave_only_our_checkpoint(table, lambda: merge(table, patch[:0], "--txn", f"tick:{next(ticks)}")["version"])
    check()
    assert not [problem for problem in report("verify", table, check=False)["problems"] if "key" not in str(problem)]
