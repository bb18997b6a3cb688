import asyncio
import sys

import pytest
import structlog

import perilune
from live.stacks import ABOVE_LUNA, ON_LUNA, launch, running_stack
from perilune._cli import main
from perilune_shared.wire.broker import Broker


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    with running_stack(tmp_path_factory.mktemp("stack")) as running:
        yield running


@pytest.fixture
def url(stack, monkeypatch):
    """Of a new world, which is unpaced: its clock runs only while a ship has orders."""
    ships = [{"name": "eagle", "owner": "ada", **ON_LUNA}, {"name": "columbia", **ABOVE_LUNA}]
    asyncio.run(launch(Broker(stack.server.url), {"ships": ships, "stations": [{"name": "gateway", **ABOVE_LUNA}]}))
    monkeypatch.setenv("PERILUNE_NATS", stack.server.url)
    return stack.server.url


@pytest.fixture
async def world(url):
    async with perilune.connect(url) as client:
        yield client


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs a command in this process, and returns what it printed: on standard error too, unless it succeeded."""

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["perilune", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert ended.value.code == status, printed
        return printed.out + printed.err * (status > 1)

    yield run
    structlog.reset_defaults()
