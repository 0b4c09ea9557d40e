import signal

import pytest


@pytest.fixture(autouse=True)
def default_sigint_handler():
    """Enable SIGINT, which a background job ignores, and check that tests restore its handler."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, previous_handler) is signal.default_int_handler
