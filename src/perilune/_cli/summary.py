"""A result, for people to read. It is plain text, so that no ship's name is taken for markup."""

from collections import Counter
from collections.abc import Iterator
from statistics import median
from typing import TYPE_CHECKING, NoReturn

import typer

from perilune._cli.app import Exit
from perilune._words import clock

if TYPE_CHECKING:
    from perilune._outcomes import OrderResult, ShipResult
    from perilune._result import Result

_MOST_LISTED = 12
"""The most ships, and orders of a ship, that a summary lists, so that it fits on a screen."""
_COLOURS = {"completed": "green", "aborted": "red"}


def finish(result: "Result", as_json: bool) -> NoReturn:
    typer.echo(result.to_json() if as_json else "\n".join(summary(result)))
    raise typer.Exit(Exit.FAILURE if result.failures else Exit.SUCCESS)


def summary(result: "Result") -> Iterator[str]:
    listed = list(result.ships) if len(result.ships) <= _MOST_LISTED else result.failures[:_MOST_LISTED]
    if len(result.ships) > _MOST_LISTED:
        yield from _totals(result)
    if not result.ships:
        yield "There are no ships in this world."
    for name in listed:
        ship = result.ships[name]
        yield f"{typer.style(name, bold=True)}: {_whereabouts(ship)}, {ship.fuel:,.0f} kg of fuel"
        for order in ship.orders[-_MOST_LISTED:]:
            yield from _order_lines(order)
    if len(result.failures) > _MOST_LISTED:
        yield f"… and {len(result.failures) - _MOST_LISTED:,} more that failed; --json lists them all"
    yield f"T+{clock(result.time)}, flown in {result.stats['wall_seconds']:.2f} s. Digest {result.digest[:16]}"


def _totals(result: "Result") -> Iterator[str]:
    statuses, orders = result._tally()
    yield f"{len(result.ships):,} ships: " + ", ".join(f"{count:,} {status}" for status, count in statuses.items())
    for kind in sorted({order["type"] for order in orders}):
        outcomes = Counter(order["outcome"] for order in orders if order["type"] == kind)
        line = f"  {kind}: " + ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.most_common())
        spent = [order["delta_v"] for order in orders if order["type"] == kind and order["outcome"] == "completed"]
        yield line + (
            f"; Δv {min(spent):,.0f} to {max(spent):,.0f} m/s, median {median(spent):,.0f}" if any(spent) else ""
        )


def _whereabouts(ship: "ShipResult") -> str:
    if ship.status in ("landed", "crashed"):
        return f"{ship.status} on {ship.body} at lat {ship.lat:.4f}°, lon {ship.lon:.4f}°"
    orbit, docked = ship.orbit, "docked " * (ship.status == "docked")
    if orbit.apoapsis_altitude is None:
        return f"{docked}on an open orbit about {ship.body}, {ship.altitude / 1e3:,.1f} km up"
    size = f"{orbit.periapsis_altitude / 1e3:,.1f} × {orbit.apoapsis_altitude / 1e3:,.1f} km"
    return f"{docked}in a {size} orbit about {ship.body}, inclined {orbit.inclination:.1f}°"


def _order_lines(order: "OrderResult") -> Iterator[str]:
    line = f"  {order.type} {typer.style(order.outcome, fg=_COLOURS.get(order.outcome, 'yellow'))}"
    if order.started is not None:
        line += f" at T+{clock(order.ended)}" if order.ended is not None else f" since T+{clock(order.started)}"
        line += f", Δv {order.delta_v:,.1f} m/s"
    yield line + (f": {order.reason}" if order.reason else "")
    if warning := order.details.get("warning"):
        yield "    " + typer.style(f"warning: {warning}", fg="yellow")
    if order.phases:
        yield "    " + " → ".join(order.phases)
