"""Tests of the installed wheel. scripts/python.sh runs them in a fresh environment."""

import json
import pickle
import re
import signal
import subprocess
import sys
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import mergeinsert

ROWS = {"id": [1, 2], "name": ["Ada", None]}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(*arguments):
    return subprocess.run([mergeinsert.executable(), *arguments], capture_output=True, text=True, check=True).stdout


def rows(table="t"):
    return sorted(tuple(json.loads(line).values()) for line in command("scan", "--json", "--", table).splitlines())


def stream(batches):
    return pa.RecordBatchReader.from_batches(pa.table(ROWS).schema, batches)


def test_the_command_is_installed_beside_python():
    assert mergeinsert.executable() == Path(sys.executable).with_name("mergeinsert").resolve()
    assert command("version").startswith("mergeinsert ")


@pytest.mark.parametrize(
    "frame",
    [
        lambda: pa.table(ROWS),
        lambda: stream(pa.table(ROWS).to_batches(1)),
        lambda: pl.DataFrame(ROWS),
        lambda: pd.DataFrame(ROWS),
        lambda: pd.DataFrame({"name": ROWS["name"]}, index=pd.RangeIndex(1, 3, name="id")),
        lambda: duckdb.sql("select * from (values (1, 'Ada'), (2, null)) as v(id, name)"),
    ],
    ids=["pyarrow", "reader", "polars", "pandas", "pandas-range-index", "duckdb"],
)
def test_frames(frame):
    assert mergeinsert.merge("t", pa.table({"id": [1], "name": ["old"]}), on="id").created
    result = mergeinsert.merge(Path("t"), frame())
    assert (result.version, result.inserted, result.updated, result["attempts"], result.warnings) == (1, 1, 1, 1, [])
    assert rows() == [(1, "Ada"), (2, None)]


@pytest.mark.filterwarnings("ignore:Spark needs column mapping")
def test_options_and_odd_names():
    Path("-a.csv").write_text('"a,b",old=1,op\n1,x,U\n2,x,U\n')
    options = dict(on=["a,b"], rename={"old=1": "v"}, derive={"w x": "upper(v)"}, exclude=["op"], threads=1, change_feed=True)
    mergeinsert.merge("./-t", "-a.csv", **options)
    frame = pa.table({"a,b": [1], "old=1": ["y"], "op": ["D"]})
    clauses = dict(when_matched=["delete if source.op = 'D'", "update"], when_not_matched="insert")
    result = mergeinsert.merge("-t", Path("-a.csv"), frame, dedupe="last", message="--why", **clauses, **options)
    assert (result.deleted, result.skipped_duplicates, rows("-t")) == (1, 1, [(2, "x", "X")])
    assert json.loads(command("history", "./-t", "--json"))["versions"][0]["message"] == "--why"


def test_errors_have_a_kind_and_a_location():
    mergeinsert.merge("t", pa.table(ROWS), on="id")
    with pytest.raises(mergeinsert.DataError) as raised:
        mergeinsert.merge("t", pa.table({"id": [3.0, 3.5], "name": ["a", "b"]}))
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.kind, error.row, error.line, error.column) == ("data", 2, None, "id")
    with pytest.raises(mergeinsert.StorageError):
        mergeinsert.merge("t", "missing.csv")
    with pytest.raises(mergeinsert.UsageError, match="a dict is neither"):
        mergeinsert.merge("t", ROWS)


def test_a_refusal_stops_an_endless_producer():
    with pytest.raises(mergeinsert.UsageError, match="did you mean --dedupe"):
        mergeinsert.merge("t", stream(iter(lambda: pa.record_batch(ROWS), None)), dedup="last")


def test_warnings():
    mergeinsert.merge("t", pa.table(ROWS), on="id", txn="job:2")
    with pytest.warns(mergeinsert.MergeWarning, match="already committed 2"):
        assert mergeinsert.merge("t", pa.table(ROWS), txn="job:1").txn_skipped


@pytest.mark.parametrize("failure", [RuntimeError, BrokenPipeError, KeyboardInterrupt])
def test_a_producer_that_fails_commits_nothing(failure):
    def batches():
        yield pa.record_batch({"id": range(100_000), "name": ["x"] * 100_000})
        raise failure("the producer failed")

    mergeinsert.merge("t", pa.table(ROWS), on="id")
    with pytest.raises(failure, match="the producer failed"):
        mergeinsert.merge("t", stream(batches()))
    assert rows() == [(1, "Ada"), (2, None)]


def test_a_producer_that_is_killed_commits_nothing():
    program = """
import os, signal, mergeinsert, pyarrow as pa, subprocess
start = subprocess.Popen
subprocess.Popen = lambda *args, **options: start(*args, **{**options, "stderr": None})
def batches():
    yield pa.record_batch({"id": [1]})
    os.kill(os.getpid(), signal.SIGKILL)
mergeinsert.merge("t", pa.RecordBatchReader.from_batches(pa.schema({"id": pa.int64()}), batches()), on="id")
"""
    # The command shares the program's standard error, so this waits for both.
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == -signal.SIGKILL and "cut short" in done.stderr
    assert not Path("t").exists()


def test_the_examples_of_the_manual():
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert rows("orders") == [(1, "shipped"), (3, "new")]


def test_iceberg_options():
    mergeinsert.merge("t", pa.table(ROWS), on="id", table_format="iceberg")
    assert json.loads(command("info", "t", "--json"))["table_format"] == "iceberg"
    with pytest.raises(mergeinsert.Error, match=r'auth\.type is "google"'):
        mergeinsert.merge(
            "iceberg://shop.orders", "t", catalog="http://127.0.0.1:1", catalog_property={"auth.type": "google"}
        )
