"""Every subject. Those under `perilune.internal` are the workers' own; those under `perilune.v1` are public."""

import re
import unicodedata
from typing import Literal, NamedTuple
from urllib.parse import unquote

from perilune_shared.world.errors import InputError

Role = Literal["physics", "automation", "scheduler"]


def worker(world: str, role: Role, name: str) -> str:
    """Where one worker takes requests about its shards."""
    return f"perilune.internal.{world}.{role}.{name}"


def worker_heartbeat(world: str) -> str:
    """Where physics and automation workers say that they are alive."""
    return f"perilune.internal.{world}.beat"


def leader_heartbeat(world: str) -> str:
    """Where the leading scheduler says that it leads."""
    return f"perilune.internal.{world}.muster"


def log(world: str, name: str) -> str:
    """Where a scheduler appends to one of the world's streams."""
    return f"perilune.internal.{world}.store.{name}"


def control(world: str) -> str:
    """Where an operator launches, follows and records a world."""
    return f"perilune.control.{world}"


# The public protocol.

VERSION = "v1"
_NOBODY = "~"
"""Stands for the owner of a ship that has none."""
_LONGEST_NAME = 100


class Address(NamedTuple):
    """Ends a subject that is about one ship, so that a broker's permissions can hold a player to their own."""

    owner: str | None
    ship: str

    @property
    def tokens(self) -> str:
        return f"{_NOBODY if self.owner is None else token(self.owner)}.{token(self.ship)}"

    @classmethod
    def from_tokens(cls, owner: str, ship: str) -> "Address":
        """Each name has one spelling, so that no other gets past a permission."""
        address = cls(None if owner == _NOBODY else unquote(owner), unquote(ship))
        if address.tokens != f"{owner}.{ship}":
            raise InputError(f"the subject ends with {owner}.{ship}, which must be written {address.tokens}")
        return address


def token(name: str) -> str:
    """Any name as one token of a subject: its UTF-8, with %XX for all but letters, digits, hyphens and underscores."""
    name = unicodedata.normalize("NFC", name.strip())
    if not 0 < len(name) <= _LONGEST_NAME:
        raise InputError(f"a name has 1 to {_LONGEST_NAME} characters, not {len(name):,}")
    return re.sub(rb"[^\w-]", lambda byte: b"%%%02X" % byte[0][0], name.encode(errors="surrogatepass")).decode()


def request(world: str, verb: str, address: Address | None = None) -> str:
    return f"perilune.{VERSION}.{world}.request.{verb}" + (f".{address.tokens}" if address else "")


def all_requests(world: str) -> str:
    """A wildcard for the requests of any protocol version, so that a client of another can be told."""
    return f"perilune.*.{world}.request.>"


def split_request(subject: str) -> tuple[str, str, list[str]]:
    """The version, the verb, and the tokens that follow it."""
    _, version, _, _, verb, *rest = subject.split(".")
    return version, verb, rest


def telemetry(world: str, address: Address) -> str:
    return f"perilune.{VERSION}.{world}.telemetry.{address.tokens}"
