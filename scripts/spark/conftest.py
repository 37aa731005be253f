import os

import pytest
from server import HOST, Server

pytest.register_assert_rewrite("engines")


def pytest_configure(config):
    config.addinivalue_line("markers", "short: part of scripts/spark.sh --short")


@pytest.fixture(scope="session", autouse=True)
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server"))
    os.environ["SPARK_SERVER"] = f"sc://{HOST}:{server.port}"
    try:
        server.start()
        yield server
    finally:
        server.kill()


def connect(zone):
    from pyspark.sql import SparkSession

    return SparkSession.builder.remote(os.environ["SPARK_SERVER"]).config("spark.sql.session.timeZone", zone).create()


@pytest.fixture(scope="module")
def spark():
    session = connect("UTC")
    yield session
    session.stop()


@pytest.fixture
def spark_in_california():
    session = connect("America/Los_Angeles")
    yield session
    session.stop()
