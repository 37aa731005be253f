"""What the binary does when the server, the network or the settings fail it."""

import json
import os
import signal
import subprocess
import threading
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from s3 import objects
from s3.proxy import pages_of, refusal
from support import arrow_stream, merge, read_ours, run

ONE_HIT = pa.table({"id": [1], "hits": [1]})
ADD = ("--when-matched", "update set hits = target.hits + source.hits")


@pytest.fixture
def counter(url):
    merge(url, pa.table({"id": [1], "hits": [0]}), "--on", "id")
    return url


def try_adding(url, *flags):
    return run("merge", url, "-", *ADD, *flags, stdin=arrow_stream(ONE_HIT), check=False)


def hits(url):
    return read_ours(url)["hits"].to_pylist()


def spoil(proxy, kind, answer, times=None):
    """Gives the next requests of a kind to answer."""
    left = iter(range(times or 10**9))
    proxy.answer = lambda request: answer(request) if request.kind == kind and next(left, None) is not None else request.send()


def lose_reply(request):
    request.send()


@pytest.mark.parametrize(
    "answer",
    [lose_reply, lambda _: None, lambda _: refusal(409, "ConditionalRequestConflict"), lambda _: refusal(500, "InternalError")],
    ids=["lost reply", "lost request", "409", "500"],
)
def test_a_commit_counts_once(counter, proxy, answer):
    spoil(proxy, "commit", answer, times=2)
    assert merge(counter, ONE_HIT, *ADD)["version"] == 1
    assert hits(counter) == [1]


def test_a_rival_takes_the_version(counter, proxy):
    def after_a_rival(request):
        merge(counter, ONE_HIT, *ADD)
        reply = request.send()
        assert reply.status == 412
        return reply

    spoil(proxy, "commit", after_a_rival, times=1)
    assert merge(counter, ONE_HIT, *ADD)["attempts"] == 2
    assert hits(counter) == [2]
    assert len([name for name in objects.names(counter) if name.endswith(".parquet")]) == 3


def test_an_unknown_outcome_keeps_the_files(counter, proxy, monkeypatch):
    def then_go_dark(request):
        proxy.answer = lambda _: None
        request.send()

    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
    spoil(proxy, "commit", then_go_dark)
    assert try_adding(counter, "--txn", "job:1").returncode == 7
    proxy.answer = lambda request: request.send()
    assert try_adding(counter, "--txn", "job:1").returncode == 0
    assert hits(counter) == [1]


def test_every_request_is_throttled_once(counter, proxy):
    seen = Counter()

    def throttle(request):
        seen[request.method, request.path] += 1
        return refusal(503, "SlowDown") if seen[request.method, request.path] == 1 else request.send()

    proxy.answer = throttle
    merge(counter, ONE_HIT, *ADD)
    assert hits(counter) == [1]


def test_listings_come_in_pages(url, proxy):
    proxy.answer = pages_of(2)
    for key in range(5):
        objects.put(f"{url}/in/{key % 2}/{key}.csv", b"id,hits\n%d,1\n" % key)
        run("merge", f"{url}/t", f"{url}/in", "--on", "id", *ADD)
    run("vacuum", f"{url}/t", "--retain", "0s", "--force")
    assert sorted(hits(f"{url}/t")) == [1, 2, 3, 4, 5]
    assert any("continuation-token" in exchange.path for exchange in proxy.log)


def test_a_server_that_ignores_the_condition_is_refused(counter, proxy):
    def unconditional(request):
        request = request.unsigned()
        request.headers.pop("if-none-match", None)
        return request.send()

    before = [name for name in objects.names(counter) if not name.endswith("-probe")]
    proxy.answer = unconditional
    for done in (try_adding(counter), run("set", counter, "--compression", "zstd", check=False)):
        assert done.returncode == 6 and b"If-None-Match" in done.stderr
    assert objects.names(counter) == before
    assert hits(counter) == [0]


@pytest.fixture(scope="module")
def large_source(tmp_path_factory):
    path, rows = tmp_path_factory.mktemp("source") / "large.parquet", 1 << 10
    random = np.random.default_rng(1)
    pq.write_table(pa.table({"id": range(rows), "blob": [random.bytes(12 << 10) for _ in range(rows)]}), path)
    return path


def left_behind(url):
    return [name for name in objects.names(url) if not name.endswith("-probe")] + objects.open_uploads(url)


@pytest.mark.parametrize("kind", ["part", "complete"])
def test_a_failed_upload_is_aborted(url, proxy, large_source, kind):
    spoil(proxy, kind, lambda _: refusal(403, "AccessDenied"))
    done = run("merge", url, large_source, "--on", "id", check=False)
    assert done.returncode == 1 and b"AccessDenied" in done.stderr
    assert "abort" in [exchange.kind for exchange in proxy.log]
    assert left_behind(url) == []


@pytest.mark.parametrize("kind", ["part", "complete"])
def test_an_interrupted_upload_is_aborted(url, proxy, large_source, kind):
    stalled, over = threading.Event(), threading.Event()

    def stall(_):
        stalled.set()
        over.wait()

    spoil(proxy, kind, stall)
    with subprocess.Popen([os.environ["MERGEINSERT"], "merge", url, large_source, "--on", "id"]) as process:
        try:
            assert stalled.wait(60)
            assert objects.open_uploads(url)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
        finally:
            over.set()
    assert left_behind(url) == []


def secrets():
    return [os.environ[name].encode() for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")]


def failure(*args):
    """Returns the one line with which a command fails, and checks that no secret is in it."""
    done = run(*args, "--json", stdin=arrow_stream(ONE_HIT), check=False)
    assert done.returncode in (1, 2) and done.stderr.count(b"\n") <= 1, done
    assert not any(secret in done.stdout + done.stderr for secret in secrets()), done
    return json.loads(done.stdout)["error"]["message"]


def test_errors_say_what_to_do(counter, proxy, monkeypatch, tmp_path):
    def failures(url):
        local = ("merge", tmp_path / "t", f"{url}/a.csv", "--on", "id")
        return [failure(*args) for args in (("info", url), ("merge", url, "-", "--on", "id"), ("init", url), local)]

    for message in failures("s3://absent/t"):
        assert 'no bucket "absent"' in message
    for message in failures("s3://{}:{}@bucket/t".format(*map(bytes.decode, secrets()))):
        assert "takes no credentials" in message
    assert "no dataset" in failure("info", counter + "-absent")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another-dummy-secret")
    for message in failures(counter):
        assert "check the AWS credentials" in message
    proxy.answer = lambda request: refusal(400, "Echo", request.headers["authorization"])
    assert "Signature=***" in failure("info", counter)


def test_no_secret_reaches_the_table(counter):
    run("index", "create", counter)
    run("merge", counter, objects.put(counter + "-source.parquet", ONE_HIT))
    for name in objects.names(counter):
        assert not any(secret in objects.get(f"{counter}/{name}") for secret in secrets()), name
