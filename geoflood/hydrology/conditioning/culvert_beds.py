"""Lower the cells that culverts touch. Runs and segments are as in `features.rasterize`."""

from typing import Any

import numpy as np

from geoflood.array_types import Array
from geoflood.kernels.jit import inlined, kernel


@kernel
def lower_to_beds(runs: Array, segments: Array, top: int, left: int, ground: Array) -> None:
    """Lower `ground`, (rows, columns) float, to the bed at the point nearest to each centre."""
    for run in range(len(runs)):
        first, row = runs[run, 0], runs[run, 1]
        for column in range(runs[run, 2], runs[run, 3]):
            nearest, bed = np.inf, np.nan
            for segment in segments[first:]:
                if segment["feature"] != segments[first]["feature"]:
                    break
                apart, share = _nearest_point(segment, top + row + 0.5, left + column + 0.5)
                if apart < nearest:
                    nearest, bed = apart, segment["end"]
                    if share < 1:
                        bed = segment["start"] + share * (segment["end"] - segment["start"])
            if bed < ground[row, column]:
                ground[row, column] = bed


@inlined
def _nearest_point(segment: Any, y: float, x: float) -> tuple[float, float]:
    """Return the squared distance to a segment, and the nearest point's fraction along it."""
    down, across = (
        segment["y1"] - segment["y0"],
        (segment["x1"] - segment["x0"]) * segment["aspect"],
    )
    y, x = y - segment["y0"], (x - segment["x0"]) * segment["aspect"]
    along, whole = y * down + x * across, down * down + across * across
    share = 0.0 if along <= 0 else min(along / whole, 1.0)
    return (y - share * down) ** 2 + (x - share * across) ** 2, share
