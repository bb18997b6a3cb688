"""Where a world is served, and how to be let in."""

import os
import re
from dataclasses import dataclass, field, fields
from os import PathLike
from typing import Any
from urllib.parse import unquote, urlsplit

from perilune_shared.wire import subjects
from perilune_shared.world.errors import InputError

DEFAULT_URL = "nats://127.0.0.1:4222"
VARIABLES = {
    "url": "PERILUNE_NATS",
    "world": "PERILUNE_WORLD",
    "user": "PERILUNE_USER",
    "password": "PERILUNE_PASSWORD",
    "token": "PERILUNE_TOKEN",
    "creds": "PERILUNE_CREDS",
    "tls_ca": "PERILUNE_TLS_CA",
    "tls_cert": "PERILUNE_TLS_CERT",
    "tls_key": "PERILUNE_TLS_KEY",
}
"""The environment variable behind each setting."""

File = str | PathLike[str]


class Unreachable(ConnectionError):
    """The broker or the workers cannot be reached, or they refuse us. The message gives the cause."""


@dataclass(frozen=True, repr=False)
class Broker:
    """Its `repr` and `address` hold no credentials, so they are safe to log."""

    url: str = DEFAULT_URL
    """One URL, or those of several servers of one cluster with commas between. Any may hold `user:password@` or
    `token@`, which then serves for all."""
    world: str = "default"
    user: str | None = None
    password: str | None = None
    token: str | None = None
    creds: File | None = None
    """A NATS credentials file, with a user's JWT and seed."""
    tls_ca: File | None = None
    tls_cert: File | None = None
    tls_key: File | None = None
    address: str = field(init=False)
    servers: tuple[str, ...] = field(init=False)
    """The URL of each server, with the credentials that any of them was given."""

    def __post_init__(self) -> None:
        urls = _split(self.url)
        addresses = list(dict.fromkeys(map(_address, urls)))
        if len(logins := {url.split("://", 1)[-1].rpartition("@")[0] for url in urls} - {""}) > 1:
            raise InputError("the brokers' URLs hold different credentials; the servers of a cluster share their users")
        start = f"://{logins.pop()}@" if logins else "://"
        object.__setattr__(self, "address", ",".join(addresses))
        object.__setattr__(self, "servers", tuple(address.replace("://", start) for address in addresses))
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", self.world):
            raise InputError(f"world {self.world!r}: a world's name is 1 to 64 letters, digits, hyphens or underscores")
        if (self.user is None) != (self.password is None):
            raise InputError("a user and a password go together, and only one was given")
        if self.tls_key and not self.tls_cert:
            raise InputError("a TLS key was given without its certificate")
        for file in filter(None, (self.creds, self.tls_ca, self.tls_cert, self.tls_key)):
            if not os.path.isfile(file) or not os.access(file, os.R_OK):
                raise InputError(f"{os.fspath(file)}: no such file, or it cannot be read")

    def __repr__(self) -> str:
        return f"<Broker {self.address}, world {self.world}>"

    @property
    def login(self) -> str:
        """Whose inbox answers come to, so that permissions can keep them from others. A URL's lone word is a token."""
        url = urlsplit(self.servers[0])
        return subjects.token(self.user or (url.password and unquote(url.username or "")) or "client")

    @classmethod
    def from_environment(cls, **given: Any) -> "Broker":
        """What is not given, or is None, comes from its variable if that is set."""
        settings = {one.name: os.environ.get(VARIABLES[one.name]) or None for one in fields(cls) if one.init}
        settings |= {name: value for name, value in given.items() if value is not None}
        return cls(**{name: value for name, value in settings.items() if value is not None})


def _split(urls: str) -> list[str]:
    """A password may hold a comma, so one that comes before an @ separates only if a scheme follows it."""
    found = []
    for part in re.split(r",\s*(?=\w+://)", urls):
        credentials, at, hosts = part.rpartition("@")
        first, *others = hosts.split(",")
        found += [credentials + at + first, *others]
    return [url.strip() for url in found]


def _address(url: str) -> str:
    """The message does not quote a URL that cannot be parsed, as any part of it might be a password."""
    try:
        parts = urlsplit(url if "://" in url else f"nats://{url}")
        port, host = parts.port or 4222, parts.hostname
        if parts.scheme in ("nats", "tls") and host and not (parts.path.strip("/") or parts.query or parts.fragment):
            return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}:{port}"
    except ValueError:
        pass
    raise InputError(
        "the broker's URL must be nats://HOST:PORT or tls://HOST:PORT, with any password percent-encoded. "
        "For a cluster, give several with commas between"
    )
