import os
import uuid

import pytest

from stores.clouds import CLOUDS
from stores.proxy import Proxy


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run the race and the memory check at full size")


def pytest_configure(config):
    config.addinivalue_line("markers", "only(*schemes): the stores that a check is about")


def pytest_generate_tests(metafunc):
    if "cloud" in metafunc.fixturenames:
        only = metafunc.definition.get_closest_marker("only")
        clouds = [cloud for cloud in CLOUDS if not only or cloud.scheme in only.args]
        metafunc.parametrize("cloud", clouds, ids=lambda cloud: cloud.scheme)


@pytest.fixture(autouse=True)
def only_our_servers():
    for cloud in CLOUDS:
        assert cloud.settings(cloud.server).items() <= os.environ.items(), "run these through scripts/stores.sh"


@pytest.fixture
def long(request):
    return request.config.getoption("--long")


@pytest.fixture
def url(cloud):
    """A prefix that holds nothing yet."""
    return f"{cloud.scheme}://bucket/{uuid.uuid4().hex}"


@pytest.fixture
def setenv(only_our_servers, monkeypatch):
    def set_all(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return set_all


@pytest.fixture
def proxy(cloud, setenv):
    """Stands between the server and every program that starts during the test."""
    with Proxy(cloud.server) as started:
        setenv(cloud.settings(started.url))
        yield started
