import os
import uuid

import pytest

from s3.proxy import Proxy, server_url


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run the race and the memory check at full size")


@pytest.fixture(autouse=True)
def only_our_server():
    assert os.environ.get("AWS_ENDPOINT_URL") == server_url(), "run these through scripts/s3.sh"


@pytest.fixture
def long(request):
    return request.config.getoption("--long")


@pytest.fixture
def url():
    """A prefix that holds nothing yet."""
    return f"s3://bucket/{uuid.uuid4().hex}"


@pytest.fixture
def proxy(only_our_server, monkeypatch):
    """Stands between the server and every program that starts during the test."""
    with Proxy() as started:
        monkeypatch.setenv("AWS_ENDPOINT_URL", started.url)
        yield started
