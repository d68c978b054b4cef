"""The rain at which each puddle of a cascade is full."""

from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.kernels.heap import pop, push
from geoflood.kernels.jit import ZERO, kernel
from geoflood.kernels.union_find import find_root


class Filling(NamedTuple):
    """The moment at which each puddle is full. All arrays are (puddles,)."""

    rains: Array  # float64: the rain's depth, or NaN
    areas: Array  # float64: the area that drains to the puddle by then
    lasts: Array  # int32: the last full puddle that its overflow then passes, which may be itself


def fill_in_turn(down: Array, volumes: Array, areas: Array) -> Filling:
    """Let an even rain rise. `down` is as in `forest`, and `areas` are the direct catchments.

    A full puddle passes everything on, so it joins the next that is not. Such a group is full once
    the rain on all its area makes up all its volume.
    """
    rains: Array = np.divide(volumes, areas, out=np.full(down.size, np.nan), where=areas > 0)
    own = np.arange(down.size, dtype=np.int32)
    filling, links = Filling(rains, areas.copy(), own.copy()), own.copy()
    is_full, due = np.zeros(down.size, np.bool_), np.empty((down.size, 3), np.int64)
    # Depths from 0 up are in the same order as their bits, which the heap can hold.
    _fill_in_turn(down, volumes.copy(), filling, rains.view(np.int64), links, is_full, due)
    rains[~is_full] = np.nan
    return filling


@kernel
def _fill_in_turn(
    down: Array,
    volumes: Array,
    filling: Filling,
    bits: Array,
    links: Array,
    is_full: Array,
    due: Array,
) -> None:
    """`links` leads from a full puddle to full ones further down."""
    (rains, areas, lasts), queued = filling, ZERO
    for puddle in range(down.size):
        if areas[puddle] > 0:
            queued = push(due, queued, bits[puddle], puddle, puddle)
    while queued:
        puddle, queued = pop(due, queued), queued - 1
        if is_full[puddle] or down[puddle] == puddle:
            continue
        is_full[puddle], last = True, np.int32(puddle)
        while is_full[down[last]]:
            links[last] = down[last]
            last = find_root(links, last)
        lasts[puddle], below = last, np.int64(down[last])
        volumes[below] += volumes[puddle]
        areas[below] += areas[puddle]
        rains[below] = max(volumes[below] / areas[below], rains[puddle])
        queued = push(due, queued, bits[below], down[last], below)
