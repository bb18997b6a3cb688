"""One ship's orders and events, as tables whose times can be clicked."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from perilune._outcomes import OrderResult
from perilune._report.page import Markup, card, joined, outcome, table, tag
from perilune._words import clock
from perilune_shared.wire.messages import Event

_MOST_ROWS = 400
"""The most rows in one table, which keeps the page of a long flight small."""
_SAID_ELSEWHERE = {"time", "ship", "kind", "sequence", "order"}
_UNITS = {
    **dict.fromkeys(("altitude", "distance", "miss"), " m"),
    **dict.fromkeys(("speed", "v"), " m/s"),
    **dict.fromkeys(("time", "dt"), " s"),
    **dict.fromkeys(("lat", "lon", "anomaly", "inclination"), "°"),
}
"""The unit of each figure, by the last word of its key."""


class Span(NamedTuple):
    order: str
    phase: str
    start: float
    end: float


def phase_spans(events: Sequence[Event], end: float) -> list[Span]:
    """The phases in one ship's events. A phase lasts until the next begins, or its order ends."""
    spans: list[Span] = []
    for event in events:
        if spans and spans[-1].end == end and event["kind"] in ("phase", "order") and event["order"] == spans[-1].order:
            spans[-1] = spans[-1]._replace(end=event["time"])
        if event["kind"] == "phase":
            spans.append(Span(event["order"], event["phase"], event["time"], end))
    return spans


def logbook(orders: Sequence[OrderResult], spans: Sequence[Span], events: Sequence[Event]) -> Markup:
    by_order: dict[str, list[Span]] = {}
    for span in spans:
        by_order.setdefault(span.order, []).append(span)
    order_rows = [_order_row(order, by_order.get(order.id, [])) for order in orders[-_MOST_ROWS:]]
    event_rows = [[moment(event["time"]), event["kind"], _particulars(event)] for event in events[-_MOST_ROWS:]]
    return joined(
        card("Orders", table(["Order", "Outcome", ">Ended", ">Δv, m/s", "Phases"], order_rows), note=_count(orders)),
        card("Events", table([">Time", "Event", ""], event_rows), note=_count(events)),
    )


def moment(time: float) -> Markup:
    return tag("button.link", f"T+{clock(time)}", data_time=time)


def _count(rows: Sequence[Any]) -> str:
    return f"the last {_MOST_ROWS} of {len(rows):,}" if len(rows) > _MOST_ROWS else f"{len(rows) or 'none'}"


def _order_row(order: OrderResult, spans: list[Span]) -> list[object]:
    chips = [
        tag("button.chip", span.phase.replace("_", " "), data_time=span.start, data_until=span.end)
        for span in spans[:_MOST_ROWS]
    ]
    remarks = [tag("div.remark", words) for words in (order.reason, _listed(order.details)) if words]
    ended = "" if order.ended is None else moment(order.ended)
    return [order.type, outcome(order.outcome), ended, f"{order.delta_v:,.1f}", joined(*chips, *remarks)]


def _particulars(event: Event) -> Markup:
    rest = {key: value for key, value in event.items() if key not in _SAID_ELSEWHERE}
    return tag("span.remark", event["phase"].replace("_", " ") if event["kind"] == "phase" else _listed(rest))


def _listed(values: dict[str, Any]) -> str:
    return " · ".join(_quantity(key, value) for key, value in values.items() if value is not None)


def _quantity(key: str, value: Any) -> str:
    unit = _UNITS.get(key.rpartition("_")[2], "") if isinstance(value, int | float) else ""
    if unit == " m" and abs(value) >= 1e4:
        value, unit = value / 1e3, " km"
    return f"{key.replace('delta_v', 'Δv').replace('_', ' ')} {_figure(value)}{unit}"


def _figure(value: Any) -> str:
    if isinstance(value, list):
        return f"({', '.join(map(_figure, value))})"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1e3 else f"{round(value, 4):.4g}"
    return str(value)
