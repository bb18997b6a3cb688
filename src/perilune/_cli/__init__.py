"""The `perilune` command. Each module adds its commands to `app`, and imports what is slow only inside them."""

import atexit
import gc
import os
import sys
from importlib import import_module

from perilune._cli.app import Exit, app, complain
from perilune_shared.wire.broker import Unreachable
from perilune_shared.world.errors import InputError

_COMMAND_MODULES = (
    "run",
    "worker",
    "scenarios",
    "matrix",
    "changing",
    "watching",
    "pacing",
    "backups",
    "record",
    "replay",
    "recordings",
)


def main() -> None:
    # Planners' matrices are tiny. BLAS threads would only spin, on the cores of the other workers.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(50_000)  # the default would search the libraries for garbage again and again as they load
    atexit.register(gc.freeze)  # and once more on the way out
    for module in _COMMAND_MODULES:
        import_module(f"perilune._cli.{module}")
    try:
        app(prog_name="perilune")
    except InputError as fault:
        complain(str(fault))
        sys.exit(Exit.BAD_INPUT)
    except Unreachable as fault:
        complain(str(fault))
        sys.exit(Exit.UNREACHABLE)
