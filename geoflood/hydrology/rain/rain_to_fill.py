"""The rain at which each puddle of a cascade is full."""

import numpy as np

from geoflood.array_types import Array
from geoflood.kernels.heap import pop, push
from geoflood.kernels.jit import ZERO, kernel
from geoflood.kernels.union_find import find_root


def rain_to_fill(down: Array, volumes: Array, areas: Array) -> Array:
    """Return the rain depth that fills each puddle, or NaN. `down` is as in `forest`.

    A full puddle passes everything on, so it joins the next that is not. Such a group is full once
    the rain on all its area makes up all its volume.
    """
    rains: Array = np.divide(volumes, areas, out=np.full(down.size, np.nan), where=areas > 0)
    groups, due = np.arange(down.size), np.empty((down.size, 3), np.int64)
    # Depths from 0 up are in the same order as their bits, which the heap can hold.
    _fill_in_turn(down, volumes.copy(), areas.copy(), rains, rains.view(np.int64), groups, due)
    rains[groups == np.arange(down.size)] = np.nan
    return rains


@kernel
def _fill_in_turn(
    down: Array, volumes: Array, areas: Array, rains: Array, bits: Array, groups: Array, due: Array
) -> None:
    queued = ZERO
    for puddle in range(down.size):
        if areas[puddle] > 0:
            queued = push(due, queued, bits[puddle], puddle, puddle)
    while queued:
        puddle, queued = pop(due, queued), queued - 1
        if groups[puddle] != puddle or down[puddle] == puddle:
            continue
        groups[puddle] = below = find_root(groups, np.int64(down[puddle]))
        volumes[below] += volumes[puddle]
        areas[below] += areas[puddle]
        rains[below] = max(volumes[below] / areas[below], rains[puddle])
        queued = push(due, queued, bits[below], below, below)
