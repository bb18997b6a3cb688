import os
import signal
from contextlib import ExitStack

import pytest


def pytest_configure():
    """A background job ignores Ctrl-C, and the commands that tests interrupt would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A test that skips has not been run, so CI counts it as failed."""
    report = yield
    if report.skipped and os.environ.get("PERILUNE_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"skipped where every test must run: {report.longrepr}"
    return report


@pytest.fixture
def start_nats(tmp_path_factory):
    """Starts a private nats-server, with the text of a configuration file if need be. It has `url`, `kill`, `start`."""
    from perilune._cluster.server import PrivateServer

    with ExitStack() as servers:
        yield lambda config="": servers.enter_context(PrivateServer(tmp_path_factory.mktemp("nats"), config))


@pytest.fixture
def nats_server(start_nats):
    return start_nats()


@pytest.fixture
def broker(nats_server):
    """The settings that reach `nats_server`."""
    from perilune_shared.wire.broker import Broker

    return Broker(nats_server.url)
