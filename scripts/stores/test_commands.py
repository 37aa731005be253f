"""Every command, with a dataset or a source in each store."""

import gzip
import json

import pyarrow as pa
import pytest

from stores.proxy import Reply
from support import merge, read_delta_rs, read_ours, report, run, sorted_rows

ODD = ["x y", "50%", "a/b", "k=v", "..", "né€", "a+b", "q?#&", "a%20b", "tab\there", None]


def rows(ids, value):
    return pa.table({"id": pa.array(ids, pa.int64()), "v": [value] * len(ids)})


def pairs(table):
    return sorted(zip(table["id"].to_pylist(), table["v"].to_pylist(), strict=True))


def want(url, expected):
    assert pairs(read_ours(url)) == expected
    assert pairs(read_delta_rs(url)) == expected


@pytest.mark.parametrize("mode", ["rewrite", "deletion-vectors"])
def test_life_of_a_dataset(cloud, url, mode, tmp_path):
    url += "/a table+1"
    first = [(i, "a") for i in range(100)]
    second = [(i, "b" if i in (1, 200) else "a") for i in [*range(100), 200]]
    assert merge(url, rows(range(100), "a"), "--on", "id", "--write-mode", mode, "--change-feed")["created"]
    run("index", "create", url)
    source = cloud.put(f"{url}-source/b.parquet", rows([1, 200], "b"))
    assert b"IndexLookup" in run("explain", url, source, "--use-index", "always").stdout
    before = cloud.names(url)
    assert run("explain", url, source, "--analyze", "--exit-code", check=False).returncode == 10
    assert cloud.names(url) == before
    result = report("merge", url, source, "--use-index", "always", "--txn", "job:1")
    assert (result["inserted"], result["updated"], result["files_scanned"]) == (1, 1, 0)
    assert report("merge", url, source, "--txn", "job:1")["txn_skipped"]
    want(url, second)
    assert pairs(read_ours(url, "--where", "id = 200")) == [(200, "b")]
    assert pairs(read_ours(url + "/", "--version", 0)) == first
    assert pairs(read_ours(url, "--at", "2100-01-01")) == second

    feed = run("changes", url, "--from", result["version"], "--to", result["version"], "--format", "jsonl").stdout
    assert sorted((row["id"], row["v"], row["_change_type"]) for row in map(json.loads, feed.splitlines())) == [
        (1, "a", "update_preimage"), (1, "b", "update_postimage"), (200, "b", "insert"),
    ]  # fmt: skip
    assert report("info", url)["rows"] == 101
    assert b"MERGE" in run("history", url).stdout
    run("set", url, "--compression", "zstd")
    run("compact", url, "--sort-by", "id")
    run("index", "update", url)
    assert b"id" in run("index", "list", url).stdout
    run("restore", url, "--version", 0)
    want(url, first)

    before = cloud.names(url)
    run("vacuum", url, "--retain", "0s", "--force", "--dry-run")
    assert cloud.names(url) == before
    run("vacuum", url, "--retain", "0s", "--force")
    assert len([name for name in cloud.names(url) if name.startswith("part-")]) == 1
    run("verify", url)
    run("index", "drop", url)
    assert not [name for name in cloud.names(url) if name.startswith("_mergeinsert/index")]
    run("scan", url, "-o", tmp_path / "out.csv")
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 101
    want(url, first)


@pytest.mark.parametrize("mode", ["rewrite", "deletion-vectors"])
def test_odd_partition_values(url, mode):
    ids = list(range(2 * len(ODD)))
    first = pa.table({"id": ids, "v": ["a"] * len(ids), "p": ODD * 2})
    merge(url, first, "--on", "id", "--partition-by", "p", "--write-mode", mode)
    changed = pa.table({"id": ids[: len(ODD)], "v": ["b"] * len(ODD), "p": ODD})
    assert merge(url, changed)["updated"] == len(ODD)
    run("vacuum", url, "--retain", "0s", "--force")
    expected = sorted_rows(pa.table({"id": ids, "v": ["b"] * len(ODD) + ["a"] * len(ODD), "p": ODD * 2}))
    assert sorted_rows(read_ours(url)) == expected
    assert sorted_rows(read_delta_rs(url).select(["id", "v", "p"])) == expected
    run("verify", url)


@pytest.mark.only("s3", "az")  # delta-rs cannot write to Google's emulator
def test_checkpoints_and_tables_of_delta_rs(cloud, url):
    import deltalake

    deltalake.write_deltalake(url, rows([0], "theirs"), configuration={"delta.checkpointInterval": "2"})
    for key in (1, 2, 3):
        merge(url, rows([0, key], str(key)), "--on", "id")
    cloud.delete(f"{url}/_delta_log/{0:020}.json")
    want(url, [(0, "3"), (1, "1"), (2, "2"), (3, "3")])


def test_init_adopts_a_prefix(cloud, url):
    cloud.put(f"{url}/day=x%20y/one.parquet", rows([1], "a"))
    cloud.put(f"{url}/day=z/two.parquet", rows([2], "a"))
    cloud.put(f"{url}/_SUCCESS", b"")
    change = pa.table({"id": [1], "v": ["b"], "day": ["x y"]})
    with pytest.raises(AssertionError, match="init"):
        merge(url, change, "--on", "id")
    run("init", url, "--on", "id")
    assert merge(url, change)["updated"] == 1
    want(url, [(1, "b"), (2, "a")])
    with pytest.raises(AssertionError, match="is a folder of the dataset"):
        run("init", f"{url}/day=z")


def test_sources(cloud, url, tmp_path):
    cloud.put(f"{url}/in/day=1/a.parquet", rows([1], "parquet"))
    cloud.put(f"{url}/in/day=2/b [1].csv.gz", gzip.compress(b"id,v\n2,csv\n"))
    cloud.put(f"{url}/in/day=2/c.jsonl", b'{"id": 3, "v": "json"}\n')
    for skipped in ("in/_SUCCESS", "in/.hidden/d.csv", "in/_tmp/e.csv", "in-other/f.csv"):
        cloud.put(f"{url}/{skipped}", b"id,v\n9,no\n")
    merge(f"{url}/dataset", rows([4], "old"), "--on", "id")
    merge(f"{url}/dataset", rows([4], "dataset"))
    everything = [(1, "parquet"), (2, "csv"), (3, "json")]
    cases = {
        "in/day=1/a.parquet": everything[:1], "in/day=2/b [1].csv.gz": everything[1:2], "in": everything, "in/": everything,
        "in/*/*.parquet": everything[:1], "in/day=[2-3]": everything[1:], "in/**/c.*": everything[2:],
        "dataset": [(4, "dataset")], "data*": [(4, "dataset")],
    }  # fmt: skip
    for number, (source, expected) in enumerate(cases.items()):
        result = report("merge", tmp_path / str(number), f"{url}/{source}", "--on", "id")
        assert result["requests"] > 0
        found = read_ours(tmp_path / str(number))
        assert pairs(found) == expected, source
        if source == "in":
            assert sorted(map(str, found["day"].to_pylist())) == ["1", "2", "2"]
    cloud.put(f"{url}/empty.csv", b"")
    for source in ("absent.csv", "in/*.orc", "empty.csv", "in/day=1/a.parquet/"):
        done = run("merge", tmp_path / "none", f"{url}/{source}", "--on", "id", check=False)
        assert done.returncode in (1, 3) and done.stderr.count(b"\n") == 1 and source.encode() in done.stderr, done


def test_a_glob_lists_only_names_that_can_match(cloud, url, proxy, tmp_path):
    for key, name in enumerate(["a/0", "b-1", "b-1x/2", "b-2", "b/3", "c/4", "c/5", "c/6", "c/7"]):
        cloud.put(f"{url}/{name}", b"id,v\n%d,%s\n" % (key, name.encode()))
    proxy.answer = cloud.pages_of(1)
    run("merge", tmp_path / "t", f"{url}/b-1*", "--on", "id")
    assert pairs(read_ours(tmp_path / "t")) == [(1, "b-1"), (2, "b-1x/2")]
    assert len([exchange for exchange in proxy.log if exchange.kind == "list"]) <= 5


@pytest.mark.only("s3")
def test_a_prefix_needs_no_right_to_see_a_missing_object(cloud, url, proxy, tmp_path):
    def hide_absence(request):
        reply = request.send()
        return Reply(403) if reply.status == 404 else reply

    cloud.put(f"{url}/in/a.parquet", rows([1], "a"))
    proxy.answer = hide_absence
    assert report("merge", tmp_path / "t", f"{url}/in", "--on", "id")["inserted"] == 1
    assert b"403" in run("merge", tmp_path / "t", f"{url}/absent", check=False).stderr


def test_json_counts_every_request(cloud, url, proxy):
    source = cloud.put(f"{url}/source.parquet", rows([1, 2], "a"))
    for _ in range(2):
        proxy.log.clear()
        assert report("merge", f"{url}/t", source, "--on", "id")["requests"] == len(proxy.log)
        run("index", "update" if _ else "create", f"{url}/t")


def test_exports(cloud, url, tmp_path):
    merge(f"{url}/t", rows([1, 2], "a"), "--on", "id", "--change-feed")
    cloud.put(f"{url}/rows.csv", b"older")
    assert report("scan", f"{url}/t", "-o", f"{url}/rows.csv")["output"] == f"{url}/rows.csv"
    assert cloud.get(f"{url}/rows.csv") == b"id,v\n1,a\n2,a\n"
    run("changes", f"{url}/t", "--from", 0, "-o", f"{url}/feed/")
    assert cloud.names(f"{url}/feed") == ["part-00000.parquet"]
    assert report("merge", tmp_path / "t", f"{url}/feed", "--on", "id")["inserted"] == 2
    for target, reason in {"feed/": b"not empty", "t/rows.csv": b"inside the dataset", "rows": b"--format"}.items():
        done = run("scan", f"{url}/t", "-o", f"{url}/{target}", check=False)
        assert done.returncode == 2 and reason in done.stderr
