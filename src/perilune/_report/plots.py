"""Small pictures that need no script, as SVG."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from perilune._report.page import Markup, tag

_WIDTH, _HEIGHT, _BARS = 420, 120, 36


def histogram(values: Sequence[float], written: Callable[[float], str]) -> Markup:
    counts, edges = np.histogram(values, _BARS if max(values) - min(values) > 1e-9 * max(values) else 1)
    width, floor = _WIDTH / len(counts), _HEIGHT - 20
    bars = [
        tag(
            "rect.bar",
            tag("title", f"{count:,} from {written(edges[k])} to {written(edges[k + 1])}"),
            x=f"{k * width:.1f}",
            y=floor - (height := math.ceil(floor * count / counts.max())),
            width=f"{width - 1.5:.1f}",
            height=height,
        )
        for k, count in enumerate(counts.tolist())
    ]
    labels = [
        tag("text", words, x=share * _WIDTH, y=_HEIGHT - 4, text_anchor=anchor)
        for share, anchor, words in (
            (0.0, "start", written(min(values))),
            (0.5, "middle", f"median {written(float(np.median(values)))}"),
            (1.0, "end", written(max(values))),
        )
    ]
    return tag("svg", *bars, *labels, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img")
