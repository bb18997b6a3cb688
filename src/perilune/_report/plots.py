"""Small pictures that need no script, as SVG."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from perilune._report.page import Markup, tag

_WIDTH, _HEIGHT, _BARS = 480, 110, 36


def histogram(title: str, values: Sequence[float], written: Callable[[float], str]) -> Markup:
    least, most = written(min(values)), written(max(values))
    if least == most:
        return tag("figure", tag("figcaption", title), f"{least} for all")
    counts, edges = np.histogram(values, _BARS)
    width, floor = _WIDTH / _BARS, _HEIGHT - 20
    bars = [
        tag(
            "rect.bar",
            tag("title", f"{count:,} from {written(edges[k])} to {written(edges[k + 1])}"),
            x=f"{k * width:.1f}",
            y=floor - (height := math.ceil((floor - 6) * count / counts.max())),
            width=f"{width - 1.5:.1f}",
            height=height,
        )
        for k, count in enumerate(counts.tolist())
    ]
    labels = tag("text", least, y=_HEIGHT - 4), tag("text", most, x=_WIDTH, y=_HEIGHT - 4, text_anchor="end")
    caption = tag("figcaption", f"{title}, median {written(float(np.median(values)))}")
    return tag("figure", caption, tag("svg", *bars, *labels, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img"))
