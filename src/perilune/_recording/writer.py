"""Lays chunks out on topics, so that a reader decodes only those that it needs. docs/recordings.md lists them."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from perilune._recording.container import Output
from perilune._recording.sky import Excerpter, describe_bodies
from perilune._result import Result
from perilune_shared.dynamics.records import SEGMENT
from perilune_shared.wire.codec import encode
from perilune_shared.wire.messages import Event
from perilune_shared.wire.state import Chunk
from perilune_shared.world.setting import build_world


class Writer:
    """The first chunk must have a checkpoint. Whenever the writer is closed, the file is whole up to the last."""

    def __init__(self, path: str | PathLike[str], earlier_events: Sequence[Event] = ()) -> None:
        self._output, self._earlier_events = Output(Path(path)), list(earlier_events)
        self._excerpter: Excerpter | None = None
        self.last: Chunk | None = None

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, *_: object) -> None:
        self._output.close()

    def write(self, chunk: Chunk) -> None:
        """The messages are encoded before any is added, so that Ctrl-C cannot leave half a chunk."""
        messages: list[tuple[str, Any]] = []
        if self._excerpter is None:
            chunk = replace(chunk, exchanges=[])  # what led up to the first checkpoint is not part of the recording
            world = build_world(chunk.report.setting)
            self._excerpter = Excerpter(world.system, chunk.time)
            messages.append(("world", {"epoch": world.options.epoch.isoformat(), "tick": world.options.tick,
                                       "setting": chunk.report.setting, "bodies": describe_bodies(world.system),
                                       "events": self._earlier_events}))  # fmt: skip
        messages += [("ephemeris", record) for record in self._excerpter.up_to(chunk.time)]
        for shard, tick, done in chunk.exchanges:
            messages += [
                ("tick", [shard, tick]),
                ("dialogue", done.dialogue),
                ("trail", np.concatenate([np.zeros(0, SEGMENT), *done.trail])),
                ("done", replace(done, trail=[], dialogue=[])),
            ]
        if chunk.checkpoint:
            messages.append(("checkpoint", chunk.checkpoint))
        messages += [("report", chunk.report), ("take", {"time": chunk.time, "tick": chunk.report.tick})]
        for topic, data in [(topic, encode(value)) for topic, value in messages]:
            self._output.add(topic, chunk.time, data)
        self._output.may_save()
        self.last = chunk

    def conclude(self, wall_seconds: float) -> None:
        """Follow the last chunk, which must have a checkpoint, with what a later release might work out differently."""
        assert self.last and self.last.checkpoint
        result = Result(self.last.report, [])
        bodies = {name: vars(state) for name, state in result.bodies.items()}
        outcome = {"digest": result.digest, "bodies": bodies, "wall_seconds": wall_seconds}
        self._output.add("outcome", self.last.time, encode(outcome))
