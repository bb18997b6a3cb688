"""The rendezvous matrix as a page: what each case cost, in time and in Δv."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from perilune._report.page import Markup, card, joined, masthead, outcome, table, tag, write_page
from perilune._words import clock, counted
from perilune.matrix import Flight

_WIDTH, _HEIGHT, _LEFT, _TOP, _FLOOR = 440, 290, 40, 10, 266
_COLOURS = (
    "#5cc8ff",
    "#5fd69b",
    "#c6e265",
    "#a99bea",
    "#f2f4f8",
    "#ffe066",
    "#ff5d5d",
    "#ffab40",
    "#d9a679",
    "#ff8fc7",
)
_CIRCLE, _DIAMOND = "M-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0 -9 0", "M0 -6l6 6l-6 6l-6 -6z"
_SHAPES = {"station, ship or jump gate": _CIRCLE, "Lagrange point": _DIAMOND}
_REACHES = {"same": "Within Earth's sphere of influence", "cross": "Into Luna's sphere of influence"}
_TIMES = {"10 min": 600, "1 h": 3600, "4 h": 14_400, "1 d": 86_400, "4 d": 345_600, "16 d": 1_382_400}
_SPEEDS = {f"{speed:g}": 1e3 * speed for speed in (1, 2, 5, 10, 20, 50, 100, 200, 500)}


def write_matrix_report(flights: Sequence[Flight], path: Path) -> None:
    failed = [flight for flight in flights if flight.outcome != "completed"]
    done = [flight for flight in flights if flight.outcome == "completed"]
    figures = {"Completed": f"{len(done)} of {len(flights)}"}
    if done:
        figures["Largest miss"] = f"{max(flight.distance for flight in done):,.1f} m"
        figures["Largest relative speed"] = f"{max(flight.relative_speed for flight in done):,.3f} m/s"
    verdict = f"{counted(len(failed), 'case')} did not complete" if failed else "All cases completed"
    title, subtitle = "Rendezvous matrix", "Each case is flown to its end, from a 400 km Earth orbit"
    failures = [[flight.name, outcome(flight.outcome), flight.reason or ""] for flight in failed]
    body = joined(
        masthead(title, subtitle, verdict, not failed, figures),
        card("Failures", table(["Case", "Outcome", "Why"], failures), note=str(len(failed))) if failed else "",
        *_charts(done),
        tag("div.matrix", card("Cases", _listing(flights), note=str(len(flights)))),
    )
    write_page(path, title, body)


class _Scale:
    """Logarithmic, with a margin round the values."""

    def __init__(self, values: Sequence[float], start: float, end: float) -> None:
        self._low, self._high = math.log(max(min(values), 1.0) / 1.5), math.log(max(*values, 1.0) * 1.5)
        self._start, self._end = start, end

    def __call__(self, value: float) -> float:
        share = (math.log(max(value, 1.0)) - self._low) / (self._high - self._low)
        return round(self._start + share * (self._end - self._start), 1)

    def ticks(self, candidates: dict[str, float] | dict[str, int]) -> dict[str, float]:
        return {label: self(value) for label, value in candidates.items() if self._low < math.log(value) < self._high}


def _method(flight: Flight) -> str:
    return flight.strategy + (f" {flight.budget}" if flight.budget else "")


def _charts(flights: list[Flight]) -> Iterator[Markup]:
    """A chart for each reach and class, all on the same scales."""
    if not flights:
        return
    colours = dict(zip(dict.fromkeys(map(_method, flights)), _COLOURS, strict=False))
    x = _Scale([flight.duration for flight in flights], _LEFT, _WIDTH)
    y = _Scale([flight.delta_v for flight in flights], _FLOOR, _TOP)
    keys = [(name, _CIRCLE, colour, colour) for name, colour in colours.items()]
    shapes = [(name, shape, "none", "#8d9ab3") for name, shape in _SHAPES.items()]
    legends = [tag("div.legend", *(_key(*key) for key in row)) for row in (keys, shapes)]
    for reach, heading in _REACHES.items():
        by_class: dict[str, list[Flight]] = {}
        for flight in (flight for flight in flights if flight.soi == reach):
            by_class.setdefault(flight.ship_class, []).append(flight)
        facets = [tag("figure", tag("figcaption", name), _chart(own, x, y, colours)) for name, own in by_class.items()]
        if facets:
            note = "Δv in km/s against time, waiting included. Rings are strategies that cost the same"
            yield card(heading, *legends, tag("div.facets", *facets), note=note)
            legends = []


def _key(name: str, shape: str, fill: str, stroke: str) -> Markup:
    return tag("span", tag("svg", tag("path", d=shape, fill=fill, stroke=stroke), viewBox="-7 -7 14 14"), name)


def _chart(flights: list[Flight], x: _Scale, y: _Scale, colours: dict[str, str]) -> Markup:
    parts = []
    for label, at in x.ticks(_TIMES).items():
        parts += [
            tag("line", x1=at, x2=at, y1=_TOP, y2=_FLOOR),
            tag("text", label, x=at, y=_FLOOR + 16, text_anchor="middle"),
        ]
    for label, at in y.ticks(_SPEEDS).items():
        parts += [
            tag("line", x1=_LEFT, x2=_WIDTH, y1=at, y2=at),
            tag("text", label, x=_LEFT - 8, y=at + 4, text_anchor="end"),
        ]
    drawn: list[tuple[tuple[float, float], str]] = []
    for flight in flights:
        colour, place = colours[_method(flight)], (x(flight.duration), y(flight.delta_v))
        drawn.append((place, colour))
        ring = list(dict.fromkeys(other for spot, other in drawn if math.dist(spot, place) < 2.0)).index(colour)
        parts.append(
            tag(
                "path.case",
                tag("title", f"{flight.name}\n{clock(flight.duration)}, {flight.delta_v:,.0f} m/s"),
                d=_DIAMOND if flight.target_type == "lagrange" else _CIRCLE,
                transform=f"translate{place} scale({0.8 + 0.6 * ring:.1f})",
                fill="none" if ring else colour,
                fill_opacity=0.6,
                stroke=colour,
            )
        )
    return tag("svg", *parts, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img")


def _listing(flights: Sequence[Flight]) -> Markup:
    headings = [
        "Strategy",
        "Target",
        "Reach",
        "Class",
        "Outcome",
        ">Time",
        ">Δv, m/s",
        ">Fuel left, kg",
        ">Miss, m",
        "Phases",
    ]
    rows = [
        [
            *(_method(flight), flight.target_type, flight.soi, flight.ship_class, outcome(flight.outcome)),
            *(clock(flight.duration), f"{flight.delta_v:,.0f}", f"{flight.fuel:,.0f}", f"{flight.distance:,.1f}"),
            tag("span.remark", " → ".join(flight.phases)),
        ]
        for flight in flights
    ]
    return table(headings, rows)
