"""A recording as a page. Totals and failures cover every ship; only so many are drawn."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from perilune._recording.reader import RecordingReader
from perilune._recording.reconstruction import read_result
from perilune._recording.ship_index import everyone
from perilune._recording.tracks import Track, read_tracks
from perilune._report.logbook import logbook, phase_spans
from perilune._report.page import Markup, asset, card, joined, masthead, outcome, table, tag, write_page
from perilune._report.paths import drawing
from perilune._report.plots import histogram
from perilune._result import Result
from perilune._words import clock, counted
from perilune_shared.wire.messages import Event, OrderRecord
from perilune_shared.world.groups import Kind

MOST_SHIPS_DRAWN, MOST_STATIONS_DRAWN, MOST_FAILURES_LISTED = 40, 12, 500

_MOST_WITHOUT_TOTALS = 8
"""The report of a fleet that is larger than this opens on its totals."""
_SCRIPTS = ("common.js", "globe.js", "map.js", "charts.js", "flight.js")


def write_report(
    reader: RecordingReader, path: Path, ships: Sequence[str] | None = None, title: str | None = None
) -> None:
    reader.require_other_file(path)
    result, kinds = read_result(reader, reader.end), everyone(reader)
    names = list(dict.fromkeys(ships or _chosen(result, kinds)))
    targets = {name: target for name in names if (target := _target(result, name)) in kinds and target}
    stations = [name for name, kind in kinds.items() if kind != "ship"][:MOST_STATIONS_DRAWN]
    tracks = read_tracks(reader, list(dict.fromkeys([*names, *targets.values(), *stations])))
    data = drawing(
        reader.sky, list(tracks.values()), {name: tracks[targets[name]] for name in targets if targets[name] in tracks}
    )

    events: dict[str, list[Event]] = {name: [] for name in tracks}
    for event in result.events:
        if event["ship"] in events:
            events[event["ship"]].append(event)
    logbooks = []
    for name, drawn in zip(tracks, data["tracks"], strict=True):
        orders = result.ships[name].orders if name in result.ships else []
        drawn["phases"] = spans = phase_spans(events[name], tracks[name].end)
        drawn["orders"] = {order.id: order.type for order in orders}
        logbooks.append(tag("div.logbook", logbook(orders, spans, events[name]), hidden=""))
    data |= {"start": reader.start, "end": reader.end, "epoch": reader.epoch.isoformat()}

    title = title or reader.path.stem
    summary = joined(_masthead(reader, result, title), *_totals(result), *_failures(result, tracks))
    shown = sum(track.kind == "ship" and name in result.ships for name, track in tracks.items())
    notice = (
        f"{shown} of the {len(result.ships):,} ships are drawn. To draw others: ",
        tag("code", "perilune report --ship NAME"),
    )
    viewer = joined(tag("p.notice", *notice) if shown < len(result.ships) else "", asset("viewer.html"), *logbooks)
    write_page(path, title, joined(summary, viewer) if tracks else summary, _SCRIPTS if tracks else (), data)


def _chosen(result: Result, kinds: dict[str, Kind]) -> list[str]:
    """Failures first; then ships that are in no fleet, and an even spread of each fleet."""
    failed, fleets = result.failures[: MOST_SHIPS_DRAWN // 2], dict[str, list[str]]()
    for name in (name for name, kind in kinds.items() if kind == "ship"):
        fleets.setdefault(name.rstrip("0123456789"), []).append(name)
    chosen = dict.fromkeys(failed)
    for place, members in enumerate(sorted(fleets.values(), key=len)):
        share = min(len(members), -((len(chosen) - MOST_SHIPS_DRAWN) // (len(fleets) - place)))
        chosen |= dict.fromkeys(members[k] for k in np.linspace(0, len(members) - 1, share).round().astype(int))
    return sorted(chosen, key=lambda name: name not in failed and 1 + (not _has_orders(result, name)))


def _has_orders(result: Result, name: str) -> bool:
    return name in result.ships and bool(result.ships[name].orders)


def _target(result: Result, name: str) -> str | None:
    orders = result.ships[name].orders if name in result.ships else []
    return next((str(order.parameters["target"]) for order in orders if "target" in order.parameters), None)


def _masthead(reader: RecordingReader, result: Result, title: str) -> Markup:
    _, orders = result._tally()
    figures = {
        "Ships": f"{len(result.ships):,}",
        "Flight time": clock(reader.end - reader.start),
        "Orders completed": f"{sum(order['outcome'] == 'completed' for order in orders):,} of {len(orders):,}",
        "Δv in all" if len(result.ships) > 1 else "Δv": _speed(sum(order["delta_v"] for order in orders)),
    }
    subtitle = f"Epoch {reader.epoch:%Y-%m-%d %H:%M:%S} UTC · digest {result.digest[:16]}"
    subtitle += f" · the recording is cut short at T+{clock(reader.end)}" * reader.cut_short
    verdict = f"{counted(len(result.failures), 'ship')} did not finish" if result.failures else "All orders completed"
    return masthead(
        title, subtitle, verdict if orders or result.failures else "No orders", not result.failures, figures
    )


def _speed(value: float) -> str:
    return f"{value:,.0f} m/s" if value < 1e5 else f"{value / 1e3:,.0f} km/s"


def _totals(result: Result) -> Iterator[Markup]:
    if len(result.ships) <= _MOST_WITHOUT_TOTALS:
        return
    statuses, orders = result._tally()
    by_type: dict[str, list[OrderRecord]] = {}
    for order in orders:
        by_type.setdefault(order["type"], []).append(order)
    note = ", ".join(f"{count:,} {status}" for status, count in statuses.items())
    yield card("Fleet", *(_of_one_type(kind, alike) for kind, alike in by_type.items()), note=note)


def _of_one_type(kind: str, orders: list[OrderRecord]) -> Markup:
    counts = Counter((order["outcome"], order["reason_code"]) for order in orders).most_common()
    lines = [
        tag("div", tag("b", f"{count:,} "), outcome(word), tag("span.remark", f" {code or ''}"))
        for (word, code), count in counts
    ]
    figures = []
    if completed := [order for order in orders if order["outcome"] == "completed"]:
        durations = [order["ended"] - order["started"] for order in completed]
        spent = [order["delta_v"] for order in completed]
        figures = [histogram("Δv", spent, _speed), histogram("Duration", durations, clock)]
    return tag("div.totals", tag("div", tag("h3", kind), *lines), *figures)


def _failures(result: Result, drawn: dict[str, Track]) -> Iterator[Markup]:
    rows, crashes = [], {event["ship"]: event for event in result.events if event["kind"] == "crash"}
    for name in result.failures[:MOST_FAILURES_LISTED]:
        ship = result.ships[name]
        order = next((order for order in ship.orders if order.outcome != "completed"), None)
        word, time, why = (order.outcome, order.ended, order.reason or order.status_text) if order else ("", None, "")
        if ship.status == "crashed":
            word, why = "crashed", f"crashed on {ship.body}"
            if crash := crashes.get(name):
                time, why = crash["time"], f"{why} at {crash['speed']:,.0f} m/s"
            why += f"; its order: {order.reason}" if order and order.reason and order.reason_code != "crashed" else ""
        link = tag("button.link", name, data_ship=name) if name in drawn else name
        rows.append([link, order.type if order else "", outcome(word), "" if time is None else f"T+{clock(time)}", why])
    if rows:
        count = len(result.failures)
        note = f"{count:,}" if count == len(rows) else f"the first {len(rows)} of {count:,}"
        yield card("Failures", table(["Ship", "Order", "Outcome", ">At", "Why"], rows), note=note)
