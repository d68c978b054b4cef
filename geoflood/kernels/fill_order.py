"""The rain at which each puddle of a cascade is full."""

import heapq

import numpy as np

from geoflood.grid import Array
from geoflood.kernels.jit import kernel
from geoflood.kernels.union_find import find_root


@kernel
def rain_to_fill(down: Array, volumes: Array, areas: Array) -> Array:
    """Each puddle's depth of rain, or NaN. `down` is as in `forest`, the others (puddles,) float64.

    A full puddle passes everything on, so it joins the next that is not. Such a group is full once
    the rain on all its area makes up all its volume.
    """
    volumes, areas, groups = volumes.copy(), areas.copy(), np.arange(down.size)
    rains = np.full(down.size, np.nan)
    due = [(volumes[puddle] / areas[puddle], puddle) for puddle in groups if areas[puddle] > 0]
    heapq.heapify(due)
    while due:
        rain, puddle = heapq.heappop(due)
        if groups[puddle] != puddle or down[puddle] == puddle:
            continue
        rains[puddle] = rain
        groups[puddle] = below = find_root(groups, np.int64(down[puddle]))
        volumes[below] += volumes[puddle]
        areas[below] += areas[puddle]
        heapq.heappush(due, (max(volumes[below] / areas[below], rain), below))
    return rains
