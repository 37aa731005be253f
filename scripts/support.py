"""Runs the binary, and reads its tables with other engines, for the checks in the folders beside this file."""

from __future__ import annotations

import functools
import importlib
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any

import pyarrow as pa

SHARED = Path(__file__).resolve().parents[2] / "shared"
MODES = ["rewrite", "deletion-vectors"]
# A table format and a write mode for each way in which a changed row is stored.
LAYOUTS = [(name, mode) for name in ("delta", "iceberg") for mode in MODES] + [("iceberg-v3", "deletion-vectors")]


def public_files(pattern: str) -> list[Any]:
    """Test parameters for files of other writers, or one that skips the test if they are absent."""
    import pytest

    found = [pytest.param(file, id=file.name) for file in sorted((SHARED / "public").glob(pattern))]
    return found or [pytest.param(None, marks=pytest.mark.skip(reason=f"{SHARED / 'public'} is absent"))]


def run(*args: object, stdin: bytes | None = None, check: bool = True) -> subprocess.CompletedProcess[bytes]:
    """Runs the binary that MERGEINSERT names."""
    command = [os.environ["MERGEINSERT"], *map(str, args)]
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=300, check=False)
    if check and done.returncode != 0:
        raise AssertionError(f"{command[1:]} exited {done.returncode}: {done.stderr.decode()}")
    return done


def report(*args: object, stdin: bytes | None = None, check: bool = True) -> Any:
    """Runs a command with --json, and returns what it prints."""
    return json.loads(run(*args, "--json", stdin=stdin, check=check).stdout)


def arrow_stream(rows: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write_table(rows)
    return bytes(sink.getvalue())


def merge(table: object, rows: pa.Table, *flags: object) -> Any:
    """Pipes rows into a merge, and returns its result."""
    return report("merge", table, "-", *flags, stdin=arrow_stream(rows))


def read_ours(table: object, *flags: object) -> pa.Table:
    return pa.ipc.open_stream(_as_stream(run("scan", table, "--format", "arrow", *flags).stdout)).read_all()


def _as_stream(data: bytes) -> bytes:
    """An Arrow file holds a stream after its eight bytes of magic."""
    return data[8:] if data.startswith(b"ARROW1") else data


def read_delta_rs(table: object, where: str = "true") -> pa.Table:
    import deltalake

    query = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(str(table)))
    return pa.RecordBatchReader.from_stream(query.execute(f"select * from t where {where}")).read_all()


def read_with_another_engine(table: object) -> pa.Table:
    """Reads a table on disk with delta-rs or pyiceberg, as its format demands."""
    if Path(str(table), "_delta_log").exists():
        return read_delta_rs(table)
    from pyiceberg.table import StaticTable

    # A writer that is killed, or that races, can leave version-hint.text behind the latest version.
    latest = max(Path(str(table)).glob("metadata/v*.metadata.json"), key=lambda file: int(file.name.split(".")[0][1:]))
    return StaticTable.from_metadata(str(latest)).scan().to_arrow()


def read_old_delta_rs(table: object, conditions: list[str]) -> list[pa.Table]:
    """Reads once for each condition, in a process that has the old deltalake which lib.sh installs."""
    path = os.pathsep.join([os.environ["OLD_DELTALAKE"], str(Path(__file__).parent)])
    program = (
        "from support import *; pickle.dump([read_delta_rs(sys.argv[1], c) for c in sys.argv[2:]], sys.stdout.buffer)"
    )
    command = [sys.executable, "-c", program, str(table), *conditions]
    return list(pickle.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": path}, timeout=300)))


@functools.cache
def connect_duckdb(*extensions: str) -> Any:
    """The one connection of this process that has these extensions loaded, or else Delta's."""
    import duckdb

    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    for name in extensions or ["delta"]:
        package = importlib.import_module(f"duckdb_extension_{name}")
        db.load_extension(str(next(Path(package.__path__[0]).rglob(f"{name}.duckdb_extension"))))
    db.execute("set TimeZone = 'UTC'")
    return db


def read_duckdb(table: object, where: str = "true") -> pa.Table:
    return connect_duckdb().execute(f"select * from delta_scan(?) where {where}", [str(table)]).to_arrow_table()


def sorted_rows(rows: pa.Table) -> list[str]:
    """The rows in a form that compares whatever their order, and whatever Arrow types hold their values."""
    columns = [
        column.cast(pa.timestamp("us")) if pa.types.is_timestamp(column.type) else column for column in rows.columns
    ]
    return sorted(map(repr, pa.table(columns, names=rows.column_names).to_pylist()))
