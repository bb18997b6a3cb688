"""The public protocol's encoding and limits. A message is one msgpack map that JSON could also hold.

Clients are not trusted, so nothing here uses the workers' codec, whose extension types build objects.
"""

from typing import Any, Literal

import msgpack

from perilune_shared.world.errors import InputError

Map = dict[str, Any]

MOST_REQUEST_BYTES = 256 * 2**10
DEEPEST_REQUEST = 16
PART_BYTES = 512 * 2**10
"""A longer answer is fetched in parts, since a broker carries 1 MiB at the most."""
MOST_NAMES = 10_000
"""The most ships that one request may name."""
MOST_SPAWNED = MOST_LISTED = 100_000
MOST_EVENTS = 1_000
"""The most events in one answer."""
LONGEST_POLL = 10.0
MOST_FOLLOWED = 10_000
SLOWEST_RATE, FASTEST_RATE = 0.01, 30.0
FOLLOW_LEASE = 15.0
"""The seconds for which telemetry is sent after one `follow`."""

Code = Literal[
    "malformed",
    "oversized",
    "unknown_version",
    "unknown_request",
    "invalid",
    "unknown_ship",
    "wrong_owner",
    "duplicate_name",
    "unknown_order",
    "id_in_use",
    "limit",
    "expired",
    "ended",
    "read_only",
    "forbidden",
    "internal",
    "unavailable",
]


class Refused(InputError):
    """A live world turned a request down. `code` is stable, and the message says why."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message

    def __str__(self) -> str:
        return self.message


def pack(message: Map) -> bytes:
    return msgpack.packb(message)  # type: ignore[no-any-return]


def unpack(data: bytes) -> Map:
    """What a gateway sent."""
    return msgpack.unpackb(data)  # type: ignore[no-any-return]


def read_request(data: bytes) -> Map:
    """What a client sent. No bytes at all stand for the empty map."""
    require_size(data)
    try:
        request = msgpack.unpackb(data) if data else {}
    except (ValueError, TypeError) as error:
        raise Refused("malformed", f"a request is one msgpack map: {str(error) or 'these bytes are not'}") from None
    if not isinstance(request, dict):
        raise Refused("malformed", f"a request is one msgpack map, not a {type(request).__name__}")
    _require_plain(request, DEEPEST_REQUEST)
    return request


def require_size(request: bytes) -> None:
    if len(request) > MOST_REQUEST_BYTES:
        raise Refused("oversized", f"the request is {len(request):,} bytes, and the limit is {MOST_REQUEST_BYTES:,}")


def _require_plain(value: Any, depth: int) -> None:
    if isinstance(value, dict | list):
        if not depth:
            raise Refused("malformed", f"a request may be nested {DEEPEST_REQUEST} deep at the most")
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _require_plain(item, depth - 1)
    elif not isinstance(value, str | int | float | None):
        raise Refused("malformed", "a request holds no binary or extension types")
