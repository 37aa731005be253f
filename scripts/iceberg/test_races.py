"""Writers race through the catalog beside another engine, and replies from the catalog get lost."""

import json

import pytest
from pyiceberg.exceptions import CommitFailedException, ValidationException

from iceberg.checks import expect_rows, notes, upserted
from iceberg.engines import OURS, PYICEBERG, load_pyiceberg
from stores.proxy import Proxy, Reply
from stress.race import ADD_HITS, COUNTERS, hits, race
from support import arrow_stream, merge, run

EXIT_UNKNOWN_OUTCOME = 7


@pytest.mark.parametrize(
    "table, table_format, mode",
    [
        ("catalog", "iceberg", "rewrite"),
        pytest.param("catalog", "iceberg", "deletion-vectors", marks=pytest.mark.short),
        ("catalog", "iceberg-v3", "deletion-vectors"),
    ],
    indirect=["table"],
)
def test_every_merge_counts_once_beside_spark(spark, table, table_format, mode):
    """Spark's own check for conflicts must notice our commits, as ours must notice Spark's."""

    def add_with_spark(_, keys):
        update, insert = "update {t} set hits = hits + 1 where id between 0 and 9", f"insert into {{t}} values ({keys[0]}, 1)"
        try:
            spark.run(table, update if keys == COUNTERS else insert)
        except Exception as error:
            assert "ValidationException" in str(error) or "CommitFailedException" in str(error)
            return False
        return True

    size = {"writers": 3, "merges": 12}
    race(str(table), **size, table_format=table_format, write_mode=mode, rival=add_with_spark, read=lambda _: spark.read(table))


@pytest.mark.short
def test_every_merge_counts_once_beside_pyiceberg(table):
    def add_with_pyiceberg(_, keys):
        if keys == COUNTERS:
            return False  # it has no update that reads the old value
        try:
            load_pyiceberg(table).append(hits(keys))
        except (CommitFailedException, ValidationException):
            return False
        return True

    race(str(table), writers=4, merges=5, table_format="iceberg", rival=add_with_pyiceberg, read=lambda _: PYICEBERG.read(table))


@pytest.fixture
def proxy(catalog):
    with Proxy(catalog) as started:
        yield started


def is_commit(request):
    return request.method == "POST" and "updates" in json.loads(request.body or "{}")


def before_the_first_commit(action):
    """An answer for the proxy, which runs an action when the first commit arrives."""
    waiting = [action]

    def answer(request):
        if is_commit(request) and waiting:
            waiting.pop()()
        return request.send()

    return answer


@pytest.mark.short
@pytest.mark.parametrize("exists", [False, True])
def test_two_writers_never_both_insert_a_key(table, proxy, exists):
    if exists:
        merge(table, hits([1]), "--on", "id")
    proxy.answer = before_the_first_commit(lambda: merge(table, hits([1, 7]), "--on", "id"))
    assert merge(table, hits([7]), "--on", "id", *ADD_HITS, "--catalog", proxy.url)["attempts"] == 2
    expect_rows(table, upserted(hits([1]), hits([7], 2)), OURS, PYICEBERG)


@pytest.mark.parametrize("table_format", ["iceberg", "iceberg-v3"])
@pytest.mark.parametrize("rival", ["equality delete", "position delete", "compaction", "rollback", "new column", "new spec"])
def test_a_loser_checks_what_spark_did(spark, table, proxy, table_format, rival):
    merge(table, hits(range(9)), "--on", "id", "--table-format", table_format, "--write-mode", "deletion-vectors")
    first = load_pyiceberg(table).current_snapshot().snapshot_id
    merge(table, hits([3]), *ADD_HITS)
    action, left = {
        "equality delete": (lambda: spark.delete_by_equality(table, [{"id": 3}]), 0),
        "position delete": (lambda: spark.run(table, "delete from {t} where id in (3, 4)"), 0),
        "compaction": (lambda: spark.call(table, "rewrite_data_files", "options => map('rewrite-all', 'true')"), 2),
        "rollback": (lambda: spark.call(table, "rollback_to_snapshot", f"snapshot_id => {first}"), 1),
        "new column": (lambda: spark.run(table, "alter table {t} add column note string"), 2),
        "new spec": (lambda: spark.run(table, "alter table {t} add partition field bucket(2, id)"), 2),
    }[rival]
    proxy.answer = before_the_first_commit(action)
    merge(table, hits([3, 5], 10), *ADD_HITS, "--catalog", proxy.url)
    found = spark.select(table, "select hits from {t} where id in (3, 5) order by id")
    assert found["hits"].to_pylist() == [left + 10, 11]
    expect_rows(table, spark.read(table), OURS)


@pytest.mark.short
@pytest.mark.parametrize("lands", [True, False])
@pytest.mark.parametrize("reply", [None, Reply(504)], ids=["dropped", "504"])
def test_a_lost_reply_is_resolved_by_asking(table, proxy, lands, reply):
    def lose_the_first(request):
        if not is_commit(request) or lost:
            return request.send()
        lost.append(request.send() if lands else None)
        return reply

    merge(table, hits([1]), "--on", "id")
    lost, proxy.answer = [], lose_the_first
    merge(table, hits([1]), *ADD_HITS, "--catalog", proxy.url)
    assert lost
    expect_rows(table, hits([1], 2), OURS, PYICEBERG)


def test_a_catalog_that_goes_silent_gives_exit_7(table, proxy):
    def fall_silent(request):
        if not landed and not is_commit(request):
            return request.send()
        landed.append(landed or request.send())
        return None

    merge(table, notes([1], "a"), "--on", "id")
    landed, proxy.answer = [], fall_silent
    done = run("merge", table, "-", "--txn", "job:1", "--catalog", proxy.url, stdin=arrow_stream(notes([1], "b")), check=False)
    assert done.returncode == EXIT_UNKNOWN_OUTCOME, done.stderr
    assert merge(table, notes([1], "c"), "--txn", "job:1")["txn_skipped"]
    expect_rows(table, notes([1], "b"), OURS, PYICEBERG)
