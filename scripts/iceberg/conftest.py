import uuid

import pytest

from iceberg.catalog import serving
from iceberg.engines import Spark, Table, connect_pyiceberg

pytest.register_assert_rewrite("iceberg.checks")


def pytest_configure(config):
    config.addinivalue_line("markers", "short: part of scripts/iceberg.sh --short")


@pytest.fixture(scope="session", autouse=True)
def catalog(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("warehouse")) as url:
        connect_pyiceberg()
        yield url


@pytest.fixture(scope="session")
def directories(tmp_path_factory):
    return tmp_path_factory.mktemp("directories")


@pytest.fixture(scope="session")
def spark(catalog, directories, tmp_path_factory):
    return Spark(tmp_path_factory.mktemp("spark"), directories)


@pytest.fixture
def table(request, directories):
    """A table that does not exist yet. It is in the catalog, unless the test asks for "directory"."""
    name = f"t_{uuid.uuid4().hex}"
    return Table(name, directories / name if getattr(request, "param", "") == "directory" else None)
