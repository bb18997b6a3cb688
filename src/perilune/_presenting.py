"""How a gateway shows a world to clients. It is handed this, since no service knows what a result looks like."""

from perilune._result import Result
from perilune_shared.wire.public import Map
from perilune_shared.wire.state import WorldReport


def present(report: WorldReport) -> Map:
    return Result(report, []).to_dict()
