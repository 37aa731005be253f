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

from stores.clouds import AZURE_KEYS, S3_KEY, S3_KEY_ID
from stores.proxy import Reply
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


@pytest.mark.parametrize("fault", ["lost reply", "lost request", "500"])
def test_a_commit_counts_once(cloud, counter, proxy, fault):
    answers = {"lost reply": lose_reply, "lost request": lambda _: None, "500": lambda _: cloud.refusal(500, "InternalError")}
    spoil(proxy, "commit", answers[fault], times=2)
    assert merge(counter, ONE_HIT, *ADD)["version"] == 1
    assert hits(counter) == [1]


def test_a_rival_takes_the_version(cloud, counter, proxy):
    def after_a_rival(request):
        merge(counter, ONE_HIT, *ADD)
        reply = request.send()
        assert reply.status in (409, 412)
        return reply

    spoil(proxy, "commit", after_a_rival, times=1)
    assert merge(counter, ONE_HIT, *ADD)["attempts"] == 2
    assert hits(counter) == [2]
    assert len([name for name in cloud.names(counter) if name.endswith(".parquet")]) == 3


def test_an_unknown_outcome_keeps_the_files(counter, proxy, monkeypatch):
    def then_go_dark(request):
        proxy.answer = lambda _: None
        request.send()

    monkeypatch.setenv("MERGEINSERT_MAX_ATTEMPTS", "2")
    spoil(proxy, "commit", then_go_dark)
    assert try_adding(counter, "--txn", "job:1").returncode == 7
    proxy.answer = lambda request: request.send()
    assert try_adding(counter, "--txn", "job:1").returncode == 0
    assert hits(counter) == [1]


def test_every_request_is_throttled_once(cloud, counter, proxy):
    seen = Counter()

    def throttle(request):
        seen[request.method, request.path] += 1
        return cloud.refusal(*cloud.throttled) if seen[request.method, request.path] == 1 else request.send()

    proxy.answer = throttle
    merge(counter, ONE_HIT, *ADD)
    assert hits(counter) == [1]


def test_listings_come_in_pages(cloud, url, proxy):
    proxy.answer = cloud.pages_of(2)
    for key in range(5):
        cloud.put(f"{url}/in/{key % 2}/{key}.csv", b"id,hits\n%d,1\n" % key)
        run("merge", f"{url}/t", f"{url}/in", "--on", "id", *ADD)
    run("vacuum", f"{url}/t", "--retain", "0s", "--force")
    assert sorted(hits(f"{url}/t")) == [1, 2, 3, 4, 5]
    assert any(cloud.next_page in exchange.path for exchange in proxy.log)


@pytest.mark.only("s3")
def test_a_server_that_ignores_the_condition_is_refused(cloud, counter, proxy):
    def unconditional(request):
        request = cloud.alterable(request)
        request.headers.pop("if-none-match", None)
        return request.send()

    before = [name for name in cloud.names(counter) if not name.endswith("-probe")]
    proxy.answer = unconditional
    for done in (try_adding(counter), run("set", counter, "--compression", "zstd", check=False)):
        assert done.returncode == 6 and b"If-None-Match" in done.stderr
    assert cloud.names(counter) == before
    assert hits(counter) == [0]


@pytest.fixture(scope="module")
def large_source(tmp_path_factory):
    path, rows = tmp_path_factory.mktemp("source") / "large.parquet", 1 << 10
    random = np.random.default_rng(1)
    pq.write_table(pa.table({"id": range(rows), "blob": [random.bytes(12 << 10) for _ in range(rows)]}), path)
    return path


def left_behind(cloud, url):
    """Only S3 keeps, and charges for, an upload that nobody ends."""
    uploads = cloud.open_uploads(url) if cloud.scheme == "s3" else []
    return [name for name in cloud.names(url) if not name.endswith("-probe")] + uploads


def test_an_upload_survives_a_lost_reply_to_its_end(url, proxy, large_source):
    spoil(proxy, "complete", lose_reply, times=1)
    run("merge", url, large_source, "--on", "id")
    assert read_ours(url).sort_by("id").equals(pq.read_table(large_source))


def test_a_failed_export_leaves_the_older_file(cloud, url, proxy, large_source, tmp_path):
    run("merge", tmp_path / "t", large_source, "--on", "id")
    target = cloud.put(f"{url}/rows.parquet", b"older")
    spoil(proxy, "complete", lambda _: cloud.refusal(404, "NoSuchUpload"))
    assert run("scan", tmp_path / "t", "-o", target, check=False).returncode == 1
    assert cloud.get(target) == b"older"


@pytest.mark.parametrize("kind", ["part", "complete"])
def test_a_failed_upload_is_aborted(cloud, url, proxy, large_source, kind):
    spoil(proxy, kind, lambda _: cloud.refusal(403, "AccessDenied"))
    done = run("merge", url, large_source, "--on", "id", check=False)
    assert done.returncode == 1 and b"AccessDenied" in done.stderr
    assert cloud.scheme == "az" or "abort" in [exchange.kind for exchange in proxy.log]
    assert left_behind(cloud, url) == []


@pytest.mark.parametrize("kind", ["part", "complete"])
def test_an_interrupted_upload_is_aborted(cloud, url, proxy, large_source, kind):
    stalled, over = threading.Event(), threading.Event()

    def stall(_):
        stalled.set()
        over.wait()

    spoil(proxy, kind, stall)
    with subprocess.Popen([os.environ["MERGEINSERT"], "merge", url, large_source, "--on", "id"]) as process:
        try:
            assert stalled.wait(60)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
        finally:
            over.set()
    assert left_behind(cloud, url) == []


def secrets():
    return [secret.encode() for secret in (S3_KEY_ID, S3_KEY, *AZURE_KEYS.values())]


def failure(*args):
    """Returns the one line with which a command fails, and checks that no secret is in it."""
    done = run(*args, "--json", stdin=arrow_stream(ONE_HIT), check=False)
    assert done.returncode in (1, 2) and done.stderr.count(b"\n") <= 1, done
    assert not any(secret in done.stdout + done.stderr for secret in secrets()), done
    return json.loads(done.stdout)["error"]["message"]


def failures(url, tmp_path):
    local = ("merge", tmp_path / "t", f"{url}/a.csv", "--on", "id")
    return [failure(*args) for args in (("info", url), ("merge", url, "-", "--on", "id"), ("init", url), local)]


def test_errors_say_what_to_do(cloud, url, tmp_path):
    for message in failures(f"{cloud.scheme}://absent/t", tmp_path):
        assert 'no bucket "absent"' in message or 'no container "absent"' in message
    for message in failures(f"{cloud.scheme}://{S3_KEY_ID}:{S3_KEY}@bucket/t", tmp_path):
        assert "takes no" in message
    assert "no dataset" in failure("info", url)


@pytest.mark.only("s3", "az")  # Google's emulator checks no credentials
def test_a_wrong_key_is_named(counter, setenv, tmp_path):
    setenv({"AWS_SECRET_ACCESS_KEY": "another-dummy-secret", "AZURE_STORAGE_ACCOUNT_KEY": AZURE_KEYS["second"]})
    for message in failures(counter, tmp_path):
        assert "credentials from AWS_ACCESS_KEY_ID" in message or "credentials from AZURE_STORAGE_ACCOUNT_KEY" in message


@pytest.mark.parametrize("renewed", [True, False], ids=["renewed", "not renewed"])
def test_credentials_expire_before_the_commit(cloud, counter, proxy, setenv, renewed):
    valid = "dummy-token-old"
    issued = valid

    def answer(request):
        nonlocal valid, issued
        if request.kind == "token":  # in a form that each cloud's client can read
            login = {"AccessKeyId": S3_KEY_ID, "SecretAccessKey": S3_KEY, "Token": issued, "access_token": issued}
            return Reply(200, json.dumps(login | {"expires_in": 3600, "Expiration": "2100-01-01T00:00:00Z"}).encode())
        if request.kind == "commit":
            valid = "dummy-token-new"
            issued = valid if renewed else issued
        presented = request.headers.get("x-amz-security-token") or request.headers["authorization"]
        return cloud.alterable(request).send() if valid in presented else cloud.refusal(*cloud.expired, presented)

    proxy.answer = answer
    setenv(cloud.machine_identity(proxy.url))
    if not renewed:
        done = try_adding(counter)
        assert done.returncode == 1 and b"***; check the" in done.stderr and b"dummy-token" not in done.stderr
    else:
        merge(counter, ONE_HIT, *ADD)
    issued = valid
    assert hits(counter) == [int(renewed)]


def test_no_secret_reaches_the_table(cloud, counter):
    run("index", "create", counter)
    run("merge", counter, cloud.put(counter + "-source.parquet", ONE_HIT))
    for name in cloud.names(counter):
        assert not any(secret in cloud.get(f"{counter}/{name}") for secret in secrets()), name
