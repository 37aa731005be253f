"""Interrupts, rival writers and restarts, while Spark is at work."""

import json
import os
import signal
import subprocess
import time

import pyarrow as pa
import pytest
from engines import on_spark, save, versions
from server import Relay

from support import merge, read_ours, report, run


def start(*args, remote=()):
    command = [os.environ["MERGEINSERT"], "merge", *map(str, args), "--json", *on_spark(), *remote]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


@pytest.mark.short
def test_interrupt_stops_the_job(tmp_path):
    table, ids = tmp_path / "t", list(range(20_000))
    merge(table, pa.table({"id": ids, "v": ["x"] * len(ids)}), "--on", "id")
    slow = "target.v"
    for _ in range(3):
        slow = f"replace({slow}, 'x', '{'x' * 150}')"
    job = start(table, save(tmp_path / "source", "id,v\n" + "".join(f"{key},y\n" for key in ids)),
                "--when-matched", f"update set v = length({slow})")  # fmt: skip
    while not list(table.glob("*.snappy.parquet")):  # Spark has begun to write, which would take minutes
        assert job.poll() is None, job.communicate()
        time.sleep(0.05)
    job.send_signal(signal.SIGINT)
    assert json.loads(job.communicate(timeout=60)[0])["error"]["kind"] == "interrupted"
    assert job.returncode == 130  # and not 7, so Spark has confirmed the end of the job
    assert versions(table) == 1 and not list(table.glob("_spark/**/*.parquet"))


def test_merges_that_race_each_count_once(tmp_path):
    table, source = tmp_path / "t", save(tmp_path / "source", {"id": [1, 2], "n": [1, 1]})
    merge(table, pa.table({"id": [1], "n": [0]}), "--on", "id")
    add = [table, source, "--when-matched", "update set n = target.n + source.n", "--retry-timeout", "5m"]
    jobs = [start(*add, "--txn", "a:1"), start(*add, "--txn", "a:1"), start(*add)]
    results = [json.loads(job.communicate()[0]) for job in jobs]
    assert sorted(result["txn_skipped"] for result in results) == [False, False, True], results
    assert read_ours(table).sort_by("id").to_pydict() == {"id": [1, 2], "n": [2, 2]}


# This is the last test, since it leaves a server that wants a token.
@pytest.mark.short
def test_a_restart_does_not_merge_twice(server, tmp_path, monkeypatch):
    table, source = tmp_path / "t", save(tmp_path / "source", {"id": [1], "n": [1]})
    merge(table, pa.table({"id": [1], "n": [0]}), "--on", "id")
    add = [table, source, "--when-matched", "update set n = target.n + source.n", "--retry-timeout", "5m"]
    monkeypatch.setenv("SPARK_CONNECT_AUTHENTICATE_TOKEN", "dummy")
    relay = Relay(server, b"VIEW source_read")  # the session has its settings by then, and nothing else
    job = start(*add, "--txn", "a:1", remote=["--spark-remote", relay.url])
    assert relay.cut.wait(120)
    server.kill()
    server.start()
    relay.resume.set()
    out, errors = job.communicate(timeout=300)
    relay.close()
    assert job.returncode == 0, errors
    assert json.loads(out)["attempts"] == 2
    assert report("merge", *add, "--txn", "a:1", *on_spark())["txn_skipped"]
    assert read_ours(table).to_pydict() == {"id": [1], "n": [1]}

    monkeypatch.setenv("SPARK_CONNECT_AUTHENTICATE_TOKEN", "wrong")
    assert b"access is denied" in run("merge", *add, *on_spark(), check=False).stderr
