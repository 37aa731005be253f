import psycopg
import pytest

from postgres.logs import PORT, Debezium, read_wal2json
from postgres.workload import Workload


def pytest_addoption(parser):
    parser.addoption("--seed", type=int, default=1, help="picks the changes, and the order in which they are applied")


@pytest.fixture(scope="session")
def seed(request):
    return request.config.getoption("--seed")


@pytest.fixture(scope="session")
def db():
    with psycopg.connect(host="127.0.0.1", port=PORT, user="postgres", dbname="postgres", autocommit=True) as connection:
        yield connection


@pytest.fixture(scope="session")
def logs(db, seed, tmp_path_factory):
    """One history of the database, in each way that it can be logged."""
    workload = Workload(db, seed)
    workload.create_tables()
    db.execute("create table marks (word text primary key)")
    db.execute("select pg_create_logical_replication_slot('check_wal2json', 'wal2json')")
    workload.fill()
    debezium = Debezium(tmp_path_factory.mktemp("debezium"))
    try:
        debezium.wait_for('"snapshot":"last"')
        workload.run(transactions=300)
        db.execute("insert into marks values ('the end')")
        debezium.wait_for("the end")
    finally:
        debezium.stop()
    return {
        "wal2json-1": read_wal2json(db, "check_wal2json", 1),
        "wal2json-2": read_wal2json(db, "check_wal2json", 2),
        "debezium": debezium.read(with_schema=True),
        "debezium-bare": debezium.read(with_schema=False),
    }
