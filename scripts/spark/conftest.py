import os

import pytest

pytest.register_assert_rewrite("engines")


def pytest_configure(config):
    config.addinivalue_line("markers", "short: part of scripts/spark.sh --short")


@pytest.fixture(scope="session")
def spark():
    from pyspark.sql import SparkSession

    session = SparkSession.builder.remote(os.environ["SPARK_SERVER"]).config("spark.sql.session.timeZone", "UTC").create()
    yield session
    session.stop()
