"""One command that reaches several stores or accounts, and the URLs and secrets of Azure."""

import uuid
from urllib.parse import urlencode

import pyarrow as pa
import pytest

from stores.clouds import AZURE_KEYS, CLOUDS
from support import merge, read_ours, report, run

ROWS = pa.table({"id": [1, 2], "v": ["a", "b"]})


def test_rows_go_round_the_stores():
    s3, azure, gcs = (f"{cloud.scheme}://bucket/{uuid.uuid4().hex}" for cloud in CLOUDS)
    merge(f"{s3}/t", ROWS, "--on", "id")
    run("merge", f"{azure}/t", f"{s3}/t", "--on", "id")
    run("scan", f"{azure}/t", "-o", f"{gcs}/export/")
    run("merge", f"{s3}/back", f"{gcs}/export/*.parquet", "--on", "id")
    assert read_ours(f"{s3}/back").sort_by("id").to_pydict() == ROWS.to_pydict()


@pytest.mark.only("az")
def test_two_accounts(cloud, url, setenv):
    name, sas = uuid.uuid4().hex, cloud.sas("second")
    theirs = f"abfss://bucket@second.dfs.core.windows.net/{name}"
    signed = f"https://second.blob.core.windows.net/bucket/{name}?{urlencode(sas)}"
    merge(signed, ROWS, "--on", "id")
    refused = run("merge", url, theirs, "--on", "id", check=False)
    assert refused.returncode == 1 and b"for the account second (not set)" in refused.stderr

    export = signed.replace("?", ".csv?")
    commands = [
        ("explain", url, signed, "--on", "id"), ("merge", url, signed, "--on", "id"), ("scan", url, "-o", export),
        ("merge", url, export), ("info", signed), ("history", signed), ("merge", url, signed.replace("?", "/no*?")),
        ("info", url, signed), ("info", signed.replace("sv=2019", "sv=2018")), ("init", signed), (signed,),
    ]  # fmt: skip
    runs = [run(*command, *flags, check=False) for command in commands for flags in ((), ("--json",))]
    assert [done.returncode == 0 for done in runs] == [True] * 12 + [False] * 10, runs
    written = [cloud.get(f"{url}/{name}") for name in cloud.names(url)]
    for text in [done.stdout + done.stderr for done in runs] + written:
        assert b"sig=" not in text and sas["sig"].encode() not in text, text

    connection = f"AccountName=second;AccountKey={AZURE_KEYS['second']};BlobEndpoint={cloud.server}/second"
    setenv({"MERGEINSERT_SOURCE_AZURE_STORAGE_CONNECTION_STRING": connection})
    assert report("merge", url + "-copy", f"az://bucket/{name}", "--on", "id")["inserted"] == 2


@pytest.mark.only("az")
def test_a_public_container_and_an_expired_sas(cloud, url):
    public = f"wasbs://public@second.blob.core.windows.net/{uuid.uuid4().hex}"
    merge(f"{public}?{urlencode(cloud.sas('second'))}", ROWS, "--on", "id")
    assert report("merge", url, public, "--on", "id")["inserted"] == 2
    done = run("info", f"{url}?{urlencode(cloud.sas('first', '2020-01-02T00:00:00Z'))}", check=False)
    assert done.returncode == 1 and b"the SAS expired on 2020-01-02" in done.stderr


@pytest.mark.only("s3")
def test_a_public_bucket_and_its_http_url(cloud, url, setenv, tmp_path):
    source = cloud.put(f"{url}/a.parquet", ROWS)
    setenv({"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""})
    for number, name in enumerate([url, source.replace("s3:/", cloud.server)]):
        assert report("merge", tmp_path / str(number), name, "--on", "id")["inserted"] == 2
