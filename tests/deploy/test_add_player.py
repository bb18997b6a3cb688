"""The manual's way to add a player, on a broker of this machine that is started as compose.yaml starts it."""

import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from deploy.images import ROOT, run
from live.stacks import until
from perilune._cluster.server import die_with_parent, find_server
from perilune_shared.wire import subjects
from perilune_shared.wire.broker import Broker, Unreachable
from perilune_shared.wire.bus import Unanswered
from perilune_shared.wire.jetstream import jetstream_store
from perilune_shared.wire.nats_bus import open_bus


@contextmanager
def running_broker(folder):
    """Yields the process and its URL. Only the store's folder and the ports differ from those of deploy/."""
    for name in ("add-player", "nats.conf"):
        shutil.copy(ROOT / "deploy" / name, folder)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    config = (ROOT / "deploy/broker.conf").read_text().replace('"/data"', f'"{folder}"')
    (folder / "broker.conf").write_text(config.replace("http_port: 8222", f"listen: {address}"))
    with (
        (folder / "nats.log").open("w") as log,
        subprocess.Popen(
            [find_server(), "--config", folder / "broker.conf"], stderr=log, preexec_fn=die_with_parent
        ) as server,
    ):
        try:
            until(lambda: "Server is ready" in (folder / "nats.log").read_text())
            yield server, address
        finally:
            server.kill()


async def test_a_player_is_added_with_a_password_of_their_own_and_the_store_stays_on(tmp_path, monkeypatch):
    for user in ("scheduler", "physics", "automation", "operator", "player"):
        monkeypatch.setenv(f"{user.upper()}_PASSWORD", f"of-{user}")
    add_player = tmp_path / "add-player"
    with running_broker(tmp_path) as (server, url):

        def login(user, password):
            return open_bus(Broker(url, user=user, password=password), user)

        async with login("scheduler", "of-scheduler") as scheduler:
            journal = jetstream_store(scheduler, "default").journal
            await journal.span()
            await journal.append(b"kept")
            passwords = {name: run(add_player, name).strip() for name in ("ada", "12k")}
            run(find_server(), "--signal", f"reload={server.pid}")
            until(lambda: "Reloaded server configuration" in (tmp_path / "nats.log").read_text())
            assert (await journal.read(1), await journal.append(b"more")) == (b"kept", 2)

        for name, rival in (("ada", "12k"), ("12k", "ada")):
            async with login(name, passwords[name]) as player:
                for owner, outcome in ((name, Unanswered), (rival, Unreachable), ("player", Unreachable)):
                    with pytest.raises(outcome):  # there is no scheduler to answer what the broker lets through
                        await player.request(subjects.request("default", "order", subjects.Address(owner, "x")), 1, 30)
            for password in (passwords[rival], "of-player"):
                with pytest.raises(Unreachable, match="refused the credentials"):
                    async with login(name, password):
                        pass

    config = (tmp_path / "nats.conf").read_text()
    assert passwords["ada"] not in config and (tmp_path / "players/ada.conf").stat().st_mode & 0o077 == 0
    for name in ("ada", "operator", "a.>", "../x", "a b", "a\nb", "", "x" * 101):
        assert subprocess.run([add_player, name], capture_output=True).returncode == 2
    assert (tmp_path / "nats.conf").read_text() == config
