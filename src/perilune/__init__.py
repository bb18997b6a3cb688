"""Perilune flies fleets of ships by autopilot through the real solar system.

The names here, and those in `perilune.guidance` and `perilune.matrix`, are the public API. Every module whose name
starts with an underscore is internal, and so are the `perilune_*` packages.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from perilune._client.client import Client, Receipt, connect
    from perilune._loading import load
    from perilune._local import run
    from perilune._recording.api import Recording, open_recording
    from perilune._result import Result
    from perilune_shared.wire.broker import Unreachable
    from perilune_shared.wire.public import Refused
    from perilune_shared.world.errors import InputError
    from perilune_shared.world.scenario import Scenario

_HOMES = {
    "Client": "perilune._client.client",
    "InputError": "perilune_shared.world.errors",
    "Receipt": "perilune._client.client",
    "Refused": "perilune_shared.wire.public",
    "Recording": "perilune._recording.api",
    "Result": "perilune._result",
    "Scenario": "perilune_shared.world.scenario",
    "Unreachable": "perilune_shared.wire.broker",
    "connect": "perilune._client.client",
    "load": "perilune._loading",
    "open_recording": "perilune._recording.api",
    "run": "perilune._local",
}
"""Each name is imported when it is first used, so that a command that flies nothing starts quickly."""

__all__ = [
    "Client",
    "InputError",
    "Receipt",
    "Recording",
    "Refused",
    "Result",
    "Scenario",
    "Unreachable",
    "connect",
    "load",
    "open_recording",
    "run",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'perilune' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
