def pytest_configure(config):
    config.addinivalue_line("markers", "long: left out of the short form")
