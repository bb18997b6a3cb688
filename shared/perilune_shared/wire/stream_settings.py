"""The settings of a world's JetStream streams: those that a scheduler gives them, and those that it can work with."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from perilune_shared.wire.store import LARGEST_ENTRY

Config = dict[str, Any]
"""A stream's configuration, as JetStream's API writes it."""

CLUSTER_REPLICAS = 3
"""The fewest with which a stream can go on while one server is down."""
MOST_REPLICAS = 5
"""JetStream's limit."""
_OLDEST_FOR_REPLICAS = (2, 10, 27)
"""The oldest NATS that is known to discard what a deposed leader had logged and not replicated. 2.9.10 keeps it."""
_LARGEST_MESSAGE = LARGEST_ENTRY + 1_024
"""An entry with the journal's header and JetStream's."""


class StreamSpec(NamedTuple):
    name: str
    subject: str
    replicas: int | None = None
    """As the user asked, if they did."""

    def config(self, replicas: int) -> Config:
        return {"name": self.name, "subjects": [self.subject], "storage": "file", "num_replicas": replicas}

    def faults(self, config: Config) -> Iterator[str]:
        """Why a stream that exists cannot serve."""
        replicas = config.get("num_replicas", 1)
        if not any(_matches(pattern, self.subject) for pattern in config.get("subjects") or ()):
            yield f"its subjects must include {self.subject}"
        if config.get("retention") == "interest":
            yield "its retention is by interest, which keeps nothing, and must be by limits"
        if config.get("sealed"):
            yield "it is sealed"
        if config.get("no_ack"):
            yield "no_ack must be off, or no write is confirmed"
        if config.get(denial := "deny_delete" if replicas > 1 else "deny_purge"):
            yield f"{denial} must be off, or old entries cannot be removed"
        if self.replicas not in (None, replicas):
            yield f"num_replicas is {replicas}, and --replicas asks for {self.replicas}"

    def risks(self, config: Config, servers: int, version: tuple[int, ...]) -> Iterator[str]:
        """How a stream that can serve might still lose the world."""
        if config.get("storage") == "memory":
            yield "it is kept in memory, so it does not outlast its broker"
        if config.get("retention") == "workqueue":
            yield "its retention is a work queue's, so any consumer deletes what it reads"
        limits = ["max_age", "max_msgs_per_subject", *(["max_msgs", "max_bytes"] * (config.get("discard") != "new"))]
        for limit in limits:
            if config.get(limit, 0) > 0:
                yield f"{limit} lets the broker delete entries that recovery needs"
        if 0 < config.get("max_msg_size", 0) < _LARGEST_MESSAGE:
            yield f"max_msg_size is under {_LARGEST_MESSAGE:,} bytes, which an entry may need"
        if (replicas := config.get("num_replicas", 1)) > 1 and version < _OLDEST_FOR_REPLICAS:
            yield (
                f"NATS {'.'.join(map(str, version))} may corrupt a replica whose server was frozen or cut off while it "
                f"led; use {'.'.join(map(str, _OLDEST_FOR_REPLICAS))} or later for a cluster"
            )
        if self.replicas is None and replicas < CLUSTER_REPLICAS <= servers:
            yield f"num_replicas is {replicas}, so the world stands still while one of this cluster's servers is down"


def _matches(pattern: str, subject: str) -> bool:
    wanted, tokens = pattern.split("."), subject.split(".")
    if wanted[-1] == ">" and len(tokens) >= len(wanted):
        wanted, tokens = wanted[:-1], tokens[: len(wanted) - 1]
    return len(wanted) == len(tokens) and all(one in ("*", token) for one, token in zip(wanted, tokens, strict=True))
