"""A live world's status as a table. It is plain text, so that no ship's name is taken for markup."""

from typing import Any, NamedTuple

from perilune._words import clock

Map = dict[str, Any]

_NUMBERS = ("altitude", "fuel")


class Row(NamedTuple):
    ship: str
    status: str
    body: str
    altitude: str
    fuel: str
    order: str
    phase: str
    text: str


def headline(world: Map) -> str:
    pace = "as fast as it can" if world["time_scale"] is None else f"at {world['time_scale']:g}×"
    state = {"running": f"running {pace}", "paused": f"paused, to resume {pace}", "ended": "ended"}[world["state"]]
    if world["trouble"]:
        state = f"standing still: {' '.join(world['trouble'].split())}"
    return f"T+{clock(world['time'])}, {state}; {world['busy']:,} of {world['population']:,} have orders"


def rows(status: Map) -> list[Row]:
    return [
        *(_ship_row(name, ship) for name, ship in status["ships"].items()),
        *(
            Row(name, kind, craft["body"], "", "", "", "", "")
            for kind in ("station", "jumpgate")
            for name, craft in status[f"{kind}s"].items()
        ),
    ]


def table(status: Map) -> list[str]:
    from rich.cells import cell_len

    listed = [Row(*(name.upper() for name in Row._fields)), *rows(status)]
    widths = [max(map(cell_len, column)) for column in zip(*listed, strict=True)]

    def padded(name: str, cell: str, width: int) -> str:
        padding = " " * (width - cell_len(cell))
        return padding + cell if name in _NUMBERS else cell + padding

    lines = ["  ".join(map(padded, Row._fields, row, widths)).rstrip() for row in listed]
    unlisted = status["world"]["population"] - len(listed) + 1
    return [
        headline({**status["world"], "time": status["time"]}),
        *lines,
        *[f"… and {unlisted:,} more"] * (unlisted > 0),
    ]


def _ship_row(name: str, ship: Map) -> Row:
    """Shows the order that it is flying or waiting for, or else the last to have been flown."""
    orders = ship["orders"]
    shown = [
        *(order for order in orders if order["ended"] is None),
        *(order for order in reversed(orders) if order["started"] is not None),
        *reversed(orders),
    ]
    doing = [" ".join((shown[0][key] or "").split()) if shown else "" for key in ("type", "phase", "status_text")]
    altitude = f"{round(ship['altitude'] / 1e3, 1) + 0.0:,.1f} km"
    return Row(name, ship["status"], ship["body"], altitude, f"{ship['fuel']:,.0f} kg", *doing)
