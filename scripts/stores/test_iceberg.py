"""An Iceberg table without a catalog, in each store."""

import re

import pyarrow as pa
import pytest
from pyiceberg.io import FileIO, InputFile
from pyiceberg.table import StaticTable

from iceberg.checks import by_id, notes, upserted
from stores.clouds import CLOUDS
from stress.race import race
from support import merge, read_ours, report, run


class StoredFile(InputFile):
    """Gives pyiceberg an object through the checks' own client, since it knows only some of the emulators."""

    def content(self):
        scheme, rest = self.location.split("://", 1)
        cloud = next(cloud for cloud in CLOUDS if cloud.scheme == {"abfss": "az"}.get(scheme, scheme))
        return cloud.get(f"{cloud.scheme}://bucket/{rest.split('/', 1)[1]}")

    def __len__(self):
        return len(self.content())

    def exists(self):
        return True

    def open(self, seekable=True):
        return pa.BufferReader(self.content())


class StoredFiles(FileIO):
    def new_input(self, location):
        return StoredFile(location)

    new_output = delete = None


def read_pyiceberg(cloud, url):
    latest = max(int(found[1]) for name in cloud.names(url) if (found := re.fullmatch(r"metadata/v(\d+).metadata.json", name)))
    settings = {"py-io-impl": f"{__name__}.StoredFiles"}
    return StaticTable.from_metadata(f"{url}/metadata/v{latest}.metadata.json", settings).scan().to_arrow()


@pytest.mark.parametrize("table_format, mode", [("iceberg", "rewrite"), ("iceberg-v3", "deletion-vectors")])
def test_life_of_a_table(cloud, url, table_format, mode, tmp_path):
    def want(rows):
        assert by_id(read_ours(url)) == by_id(read_pyiceberg(cloud, url)) == by_id(rows)

    url += "/a table+1"
    first, change = notes(range(100), "a/b 50%"), notes([1, 200], "b")
    settings = "--table-format", table_format, "--write-mode", mode, "--partition-by", "note,bucket(2,id)"
    created = merge(url, first, "--on", "id", *settings)["version"]
    run("index", "create", url)
    result = merge(url, change, "--use-index", "always", "--txn", "job:1")
    assert (result["inserted"], result["updated"], result["files_scanned"]) == (1, 1, 0)
    assert merge(url, change, "--txn", "job:1")["txn_skipped"]
    want(upserted(first, change))
    assert by_id(read_ours(url, "--version", created)) == by_id(first)
    assert report("info", url)["rows"] == report("merge", tmp_path / "copy", url, "--on", "id")["inserted"] == 101
    assert b"MERGE" in run("history", url).stdout

    run("compact", url, "--sort-by", "id")
    want(upserted(first, change))
    run("restore", url, "--version", created)
    run("vacuum", url, "--retain", "0s", "--force")
    assert len([name for name in cloud.names(url) if name.startswith("data/")]) == report("verify", url)["files"] == 2
    want(first)


def test_every_merge_counts_once(cloud, url, long):
    size = {"writers": 8, "merges": 25} if long else {"writers": 4, "merges": 2}
    layout = {"table_format": "iceberg", "write_mode": "deletion-vectors"}
    print(race(url, **size, **layout, rival=None, rival_pause=1, read=lambda _: read_pyiceberg(cloud, url)))
