"""What a terminal shows while a world flies. All of it goes to standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import typer
from numba.core import event

from perilune._words import clock

Show = Callable[[float, int, int], None]
"""Takes the time, the number of ships, and how many of them have orders."""


class _CompileNotice(event.Listener):  # type: ignore[misc]
    given = False

    def on_start(self, _: Any) -> None:
        if not self.given:
            typer.echo("Compiling the flight kernels. This happens once, and takes under a minute.", err=True)
        self.given = True

    def on_end(self, _: Any) -> None:
        pass


@contextmanager
def compile_notice() -> Iterator[None]:
    with event.install_listener("numba:compile", _CompileNotice()):
        yield


@contextmanager
def progress_line() -> Iterator[Show]:
    with compile_notice():
        if not sys.stderr.isatty():
            yield lambda *_: None
            return
        from rich.console import Console

        with Console(stderr=True).status("Starting") as status:
            yield lambda time, ships, busy: status.update(f"T+{clock(time)}  {busy:,} of {ships:,} have orders")
