"""Runs one merge on both engines, and holds the outcomes against each other."""

from __future__ import annotations

import json
import os
import shutil
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from support import read_ours, run, sorted_rows

SAME_FIELDS = [
    "committed",
    "created",
    "source_rows",
    "inserted",
    "updated",
    "deleted",
    "skipped_duplicates",
    "txn_skipped",
]


def on_spark() -> list[str]:
    return ["--engine", "spark", "--spark-remote", os.environ["SPARK_SERVER"]]


def save(path: Path, rows: pa.Table | dict[str, Any] | str) -> Path:
    """Writes a text as CSV, and anything else as Parquet."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(rows, str):
        path = path.with_suffix(".csv")
        path.write_text(rows)
    else:
        path = path.with_suffix(".parquet")
        pq.write_table(pa.table(rows), path)
    return path


def versions(table: Path) -> int:
    return len(list(table.glob("_delta_log/*.json")))


def both(table: Path, *args: object, stdin: bytes | None = None) -> Any:
    """Merges on Spark into the table, which need not exist, and locally into a copy.

    Returns the rows inserted, updated and deleted, or else the exit code and the messages of both engines.
    """
    copy, before = table.parent / "copy", versions(table)
    shutil.rmtree(copy, ignore_errors=True)
    if before:
        shutil.copytree(table, copy)
    local = run("merge", copy, *args, "--json", stdin=stdin, check=False)
    remote = run("merge", table, *args, "--json", *on_spark(), stdin=stdin, check=False)
    assert remote.returncode == local.returncode, (local.stderr, remote.stderr)
    assert not list(table.glob("_spark/**/*.parquet")), "the staged source is left"
    want, got = json.loads(local.stdout), json.loads(remote.stdout)
    if local.returncode:
        assert got["error"]["kind"] == want["error"]["kind"]
        assert versions(table) == before
        return local.returncode, want["error"]["message"], got["error"]["message"]
    assert remote.stderr == local.stderr
    assert got.keys() == want.keys()
    assert {name: got[name] for name in SAME_FIELDS} == {name: want[name] for name in SAME_FIELDS}
    assert got["version"] == versions(table) - 1 if not before else got["version"] == want["version"]
    ours, theirs = read_ours(copy), read_ours(table)
    assert theirs.schema == ours.schema
    for name in ours.column_names:  # for a short message
        assert sorted_rows(theirs.select([name])) == sorted_rows(ours.select([name]))
    assert sorted_rows(theirs) == sorted_rows(ours)
    return got["inserted"], got["updated"], got["deleted"]


def select(spark: Any, table: Path, where: str = "true") -> pa.Table:
    return spark.read.format("delta").load(str(table)).where(where).toArrow()
