"""nats-py's client, made safe against what other clients may send, and against a server that has frozen.

A broker passes on a message's subject, reply subject and headers as their sender wrote them. nats-py trusts all three:
it stops reading at a header or a subject that it cannot decode, and takes a form feed in a subject for a separator.
Every message is therefore read here, before any subscriber sees it.
"""

import re
from typing import Any

from nats import errors
from nats.aio.client import Client
from nats.protocol.parser import Parser

_CRLF = b"\r\n"
_NO_RESPONDERS = b"NATS/1.0 503\r\n\r\n"
"""The broker's answer to a request that nobody subscribes to. It is the only header that Perilune reads."""
_INBOX = re.compile(rb"_INBOX(\.[^\x00-\x20.*>\x7f-\xff]+)+")
_LONGEST_INBOX = 2_048
"""Half of the longest line that a broker takes. It closes the connection of a client that sends a longer one."""


def is_inbox(subject: bytes) -> bool:
    """Whether an answer may go to this subject.

    Permissions do not cover a reply subject, so an answer to any other would lend the asker the responder's rights.
    """
    return len(subject) <= _LONGEST_INBOX and _INBOX.fullmatch(subject) is not None


class NatsClient(Client):
    """A message reaches its subscriber with a subject of valid text, and a reply subject that is an inbox or empty."""

    def __init__(self) -> None:
        super().__init__()
        self._ps = _MessageParser(self)
        self.received = 0
        """How many messages have come from other clients."""

    @property
    def in_cluster(self) -> bool:
        """Whether the server is one of a cluster."""
        return "cluster" in self._server_info

    @property
    def server_version(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self._server_info.get("version", ""))[:3]))

    @property
    def cluster_size(self) -> int:
        """How many servers the cluster is known to have: as many as were named, or as the server advertises."""
        named = sum(not server.discovered for server in self._server_pool)
        return max(named, len(self._server_info.get("connect_urls", ()))) if self.in_cluster else 1

    async def deliver(self, sid: int, subject: bytes, reply: bytes, headers: bytes, data: bytes) -> None:
        unheard = headers == _NO_RESPONDERS
        self.received += not unheard
        subject, reply = subject.decode(errors="replace").encode(), reply if is_inbox(reply) else b""
        await self._process_msg(sid, subject, reply, data, headers if unheard else b"")

    async def _attempt_reconnect(self) -> None:
        """nats-py would wait for the old server to read all that was written, which a frozen one never does."""
        if writer := getattr(self._transport, "_io_writer", None):
            writer.transport.abort()
        await super()._attempt_reconnect()


class _MessageParser(Parser):
    """Reads MSG and HMSG. It leaves the other operations, which only the broker can write, to nats-py's parser."""

    def __init__(self, client: NatsClient) -> None:
        super().__init__(client)
        self._client, self._others = client, Parser(client)

    async def parse(self, data: bytes = b"") -> Any:
        self.buf += data
        while (line_end := self.buf.find(_CRLF)) >= 0:
            line, start = bytes(self.buf[:line_end]), line_end + len(_CRLF)
            if not line.startswith((b"MSG ", b"HMSG ")):
                del self.buf[:start]
                self._others.reset()
                await self._others.parse(line + _CRLF)
                continue
            sid, subject, reply, header_size, size = _read_arguments(line)
            if len(self.buf) < start + size + len(_CRLF):
                return
            body = start + header_size
            headers, payload = bytes(self.buf[start:body]), bytes(self.buf[body : start + size])
            del self.buf[: start + size + len(_CRLF)]
            await self._client.deliver(sid, subject, reply, headers, payload)


def _read_arguments(line: bytes) -> tuple[int, bytes, bytes, int, int]:
    """A message's subscription, subject, reply subject, size of headers and whole size. Only spaces separate them."""
    try:
        operation, subject, sid, *rest = filter(None, line.split(b" "))
        size = int(rest.pop())
        header_size = int(rest.pop()) if operation == b"HMSG" else 0
        return int(sid), subject, b" ".join(rest), header_size, size
    except (ValueError, IndexError):
        raise errors.ProtocolError from None
